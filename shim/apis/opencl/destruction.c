/* When a driver really destroys a buffer or an image. Queued commands keep one alive after its last release,
 * and on some drivers a map does. */
#include <string.h>

#include "apis/opencl/opencl.h"

static bool is_watching_unsafe;

/* The handle that this thread is releasing, until the driver destroys it. It is a value and no pointer into
 * the stack, because a program's own callback may leave the driver by an exception. */
static __thread uint64_t being_released __attribute__((tls_model("initial-exec")));

/* Who made a handle. It travels as the callback's argument. */
union maker {
    void *argument;
    struct {
        pid_t pid;
        uint32_t thread;
    };
};

void opencl_consider_watching(cl_platform_id platform, const char *name)
{
    static const char without_callbacks[] = "OpenCL 1.0";
    char version[256] = "";

    ASK(clGetPlatformInfo, platform, (cl_platform_info)CL_PLATFORM_VERSION, sizeof version - 1, &version[0],
        (size_t *)NULL);
    /* Intel's runtime for its GPUs makes the release of a buffer that has a callback wait for the device. */
    bool would_wait = strstr(name, "Intel") && strstr(name, "Graphics");
    if (would_wait || strncmp(version, without_callbacks, strlen(without_callbacks)) == 0)
        __atomic_store_n(&is_watching_unsafe, true, __ATOMIC_RELAXED);
}

/* A driver's own thread is not registered, since that may call malloc under the driver's locks, and the
 * thread is none of the program's. It borrows the maker's id, which means nothing in a forked child's trace.
 */
static void record_destruction(uint64_t handle, union maker maker)
{
    struct recorder *recorder = recorder_if_started();
    int error = errno;

    if (!recorder || recorder->pid != maker.pid)
        return;
    if (this_thread.recorder != recorder)
        this_thread.id = maker.thread;
    recorder_write(recorder, &(struct event){.operation = OPERATION_DESTROY,
                                             .kind = opencl_kind_id(KIND_OPENCL_MEMORY),
                                             .handle = handle,
                                             .time = clock_now()});
    errno = error;
}

static void CL_CALLBACK destroyed(cl_mem memory, void *argument)
{
    if (being_released == (uintptr_t)memory)
        being_released = 0;
    else
        record_destruction((uintptr_t)memory, (union maker){argument});
}

void opencl_watch(struct event *creation, cl_mem memory)
{
    /* A view holds no memory, and PoCL never calls back for some. A call nested in this one may have made the
     * handle, and is then watching it. */
    if (!memory || (creation->flags & EVENT_VIEW) || this_thread.created == (uintptr_t)memory)
        return;
    /* The platform of a device that is not known has not been considered. */
    if (!creation->heap || __atomic_load_n(&is_watching_unsafe, __ATOMIC_RELAXED))
        return;
    struct recorder *recorder = recorder_get();
    if (!recorder)
        return;
    union maker maker = {.pid = recorder->pid, .thread = this_thread.id};
    if (ASK(clSetMemObjectDestructorCallback, memory, &destroyed, maker.argument) == CL_SUCCESS)
        creation->flags |= EVENT_WATCHED;
}

cl_int opencl_release_memory(struct call *call, cl_mem memory)
{
    uint64_t outer = being_released;

    call_releasing(call, KIND_OPENCL_MEMORY, (uintptr_t)memory, 0);
    if (call->silent)
        return FORWARD(cl_int, call, memory);
    being_released = (uintptr_t)memory;
    cl_int status = FORWARD(cl_int, call, memory);
    bool was_destroyed = !being_released;
    being_released = outer;
    call_released(call, status, was_destroyed ? EVENT_WATCHED : 0);
    return status;
}

/* Buffers that are released while queued commands still use them. A user event stands for a slow device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <signal.h>
#include <sys/wait.h>

#include "scenario.h"

static cl_context context;
static cl_command_queue queue;
static cl_event slow;

static void hold_queue(void)
{
    slow = clCreateUserEvent(context, NULL);
}

static void let_queue_run(void)
{
    EXPECT(clSetUserEventStatus(slow, CL_COMPLETE) == CL_SUCCESS);
    EXPECT(clFinish(queue) == CL_SUCCESS);
    clReleaseEvent(slow);
}

FRAME cl_mem filled_buffer(size_t bytes)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL); /* the buffer */
    int zero = 0;

    EXPECT(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, sizeof zero, 1, &slow, NULL) == 0);
    return buffer;
}

FRAME void run_ahead(size_t rounds, size_t bytes)
{
    for (size_t round = 0; round < rounds; round++)
        clReleaseMemObject(filled_buffer(bytes)); /* the release */
}

/* batches BATCHES ROUNDS KIB: the host waits after each batch. */
SCENARIO(batches)
{
    for (size_t batch = 0; batch < number_argument(2); batch++) {
        hold_queue();
        run_ahead(number_argument(3), number_argument(4) * KIB);
        let_queue_run();
    }
}

SCENARIO(killed)
{
    hold_queue();
    run_ahead(90, 2 * MIB);
    raise(SIGKILL);
}

/* All the buffers are needed at once, and are released while the last commands wait. */
SCENARIO(released_at_the_end)
{
    cl_mem buffers[90];

    hold_queue();
    for (size_t i = 0; i < 90; i++)
        buffers[i] = filled_buffer(2 * MIB);
    for (size_t i = 0; i < 90; i++)
        clReleaseMemObject(buffers[i]);
    let_queue_run();
}

/* The views are released first in even rounds, and last in odd ones. */
SCENARIO(views)
{
    cl_image_format rgba = {CL_RGBA, CL_UNSIGNED_INT8};

    for (size_t round = 0; round < 200; round++) {
        cl_mem parent = clCreateBuffer(context, CL_MEM_READ_WRITE, MIB, NULL, NULL);
        cl_image_desc shape = {
            .image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 256, .buffer = parent};
        cl_mem view = strcmp(arguments[2], "images") == 0
                          ? clCreateImage(context, CL_MEM_READ_WRITE, &rgba, &shape, NULL, NULL)
                          : clCreateSubBuffer(parent, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
                                              &(cl_buffer_region){0, KIB}, NULL);
        EXPECT(view);
        clReleaseMemObject(round % 2 ? parent : view);
        clReleaseMemObject(round % 2 ? view : parent);
    }
}

static void CL_CALLBACK say_destroyed(cl_mem buffer, void *other)
{
    (void)buffer;
    puts("destroyed");
    if (other)
        clReleaseMemObject(other);
}

/* The program has callbacks too, and each releases a further buffer. */
SCENARIO(own_callbacks)
{
    for (size_t round = 0; round < 90; round++) {
        cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 2 * MIB, NULL, NULL);
        clSetMemObjectDestructorCallback(buffer, say_destroyed,
                                         clCreateBuffer(context, CL_MEM_READ_WRITE, 2 * MIB, NULL, NULL));
        clReleaseMemObject(buffer);
    }
}

/* It prints whether the driver destroyed the buffer. */
SCENARIO(released_while_mapped)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, MIB, NULL, NULL);

    clSetMemObjectDestructorCallback(buffer, say_destroyed, NULL);
    EXPECT(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 16, 0, NULL, NULL, NULL));
    clFinish(queue);
    clReleaseMemObject(buffer);
}

static void *make_parent(void *parent)
{
    *(cl_mem *)parent = clCreateBuffer(context, CL_MEM_READ_WRITE, MIB, NULL, NULL);
    return NULL;
}

/* The buffer dies in a forked child, whose trace has no such thread as the one that made it. */
SCENARIO(destroyed_in_a_child)
{
    pthread_t maker;
    cl_mem parent;
    int status;

    EXPECT(pthread_create(&maker, NULL, make_parent, &parent) == 0 && pthread_join(maker, NULL) == 0);
    cl_mem view = clCreateSubBuffer(parent, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, KIB}, NULL);
    clReleaseMemObject(parent);
    pid_t child = fork();
    clReleaseMemObject(view);
    if (!child)
        _exit(0);
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;

    (void)argc;
    EXPECT(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    EXPECT(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    int status = run_scenario(argv);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return status;
}

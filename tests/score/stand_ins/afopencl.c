#include "afopencl.h"

#include "../../../samples/opencl_setup.h"

#include <pthread.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#define GIB ((size_t)1 << 30)
#define SIZE_STEP 1024
#define DEFAULT_MOST_BUFFERS 1000
/* The real library has these as functions of their own, with no names once it is stripped. */
#define APART __attribute__((noinline))
#define LOG(format, ...)                                                                                     \
    do {                                                                                                     \
        if (getenv("AF_TRACE"))                                                                              \
            dprintf(STDOUT_FILENO, "[mem][%ld][%d] [ src/backend/opencl/memory.cpp:%d ] " format "\n",       \
                    (long)time(NULL), gettid(), __LINE__, __VA_ARGS__);                                      \
    } while (0)

struct buffer {
    cl_mem memory;
    size_t bytes;
    struct buffer *next_idle;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *idle;
static long buffer_count, most_buffers;
static size_t bytes_in_use, most_bytes;
static bool keeps_no_cache;

static void start_manager(void)
{
    const char *debug = getenv("AF_MEM_DEBUG"), *buffers = getenv("AF_MAX_BUFFERS");
    cl_ulong capacity;

    open_device();
    check(clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof capacity, &capacity, NULL), "the size");
    most_bytes = capacity < 4 * GIB ? capacity / 4 * 3 : capacity - GIB;
    most_buffers = buffers ? strtol(buffers, NULL, 10) : DEFAULT_MOST_BUFFERS;
    keeps_no_cache = debug && *debug && *debug != '0';
}

static APART void sell(struct buffer *buffer)
{
    LOG("nativeFree: %p", (void *)buffer->memory);
    clReleaseMemObject(buffer->memory);
    free(buffer);
}

/* The buffers are freed outside the lock, so other threads allocate meanwhile. */
static APART void free_idle_buffers(void)
{
    pthread_mutex_lock(&lock);
    struct buffer *taken = idle;
    size_t count = 0, bytes = 0;
    for (struct buffer *buffer = taken; buffer; buffer = buffer->next_idle) {
        count++;
        bytes += buffer->bytes;
    }
    buffer_count -= (long)count;
    idle = NULL;
    pthread_mutex_unlock(&lock);
    if (count)
        LOG("GC: Clearing %zu buffers %.3g KB", count, bytes / 1024.0);
    while (taken) {
        struct buffer *next = taken->next_idle;

        sell(taken);
        taken = next;
    }
}

static struct buffer *take_idle(size_t bytes)
{
    for (struct buffer **link = &idle; *link; link = &(*link)->next_idle) {
        struct buffer *buffer = *link;

        if (buffer->bytes == bytes) {
            *link = buffer->next_idle;
            return buffer;
        }
    }
    return NULL;
}

/* Returns NULL if the device is out of memory. */
static APART struct buffer *buy(size_t bytes)
{
    cl_int status;
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);

    if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return NULL;
    check(status, "clCreateBuffer");
    LOG("nativeAlloc: %.3g KB %p", bytes / 1024.0, (void *)memory);
    struct buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        abort();
    *buffer = (struct buffer){.memory = memory, .bytes = bytes};
    return buffer;
}

/* It collects before it looks for an idle buffer if it is over a limit, and again if the driver refuses. */
static APART struct buffer *allocate(size_t bytes)
{
    pthread_mutex_lock(&lock);
    bool is_over_limit = bytes_in_use >= most_bytes || buffer_count >= most_buffers;
    pthread_mutex_unlock(&lock);
    if (is_over_limit)
        free_idle_buffers();
    pthread_mutex_lock(&lock);
    struct buffer *buffer = take_idle(bytes);
    pthread_mutex_unlock(&lock);
    bool is_new = !buffer;
    if (!buffer)
        buffer = buy(bytes);
    if (!buffer) {
        free_idle_buffers();
        buffer = buy(bytes);
    }
    if (!buffer)
        return NULL;
    pthread_mutex_lock(&lock);
    buffer_count += is_new;
    bytes_in_use += bytes;
    pthread_mutex_unlock(&lock);
    return buffer;
}

int af_create_handle(void **array, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_manager);
    struct buffer *buffer =
        allocate(keeps_no_cache ? bytes : (bytes + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP);
    *array = buffer;
    return buffer ? clRetainMemObject(buffer->memory) : CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

int af_release_array(void *array)
{
    struct buffer *buffer = array;
    int status = clReleaseMemObject(buffer->memory);

    pthread_mutex_lock(&lock);
    bytes_in_use -= buffer->bytes;
    if (keeps_no_cache) {
        buffer_count--;
    } else {
        buffer->next_idle = idle;
        idle = buffer;
    }
    pthread_mutex_unlock(&lock);
    if (keeps_no_cache)
        sell(buffer);
    return status;
}

int af_device_gc(void)
{
    free_idle_buffers();
    return 0;
}

int af_sort_in_place(void *array)
{
    struct buffer *scratch = buy(((struct buffer *)array)->bytes);

    if (!scratch)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    sell(scratch);
    return 0;
}

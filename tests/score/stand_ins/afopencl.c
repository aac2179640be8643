#include "afopencl.h"

#include "../../../samples/opencl_setup.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

/* With this many buffers, the manager frees all idle ones before it looks for one to reuse. */
#define MOST_BUFFERS 1000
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
static int buffer_count;

static void free_idle_buffers(void)
{
    while (idle) {
        struct buffer *buffer = idle;

        idle = buffer->next_idle;
        LOG("nativeFree: %p", (void *)buffer->memory);
        clReleaseMemObject(buffer->memory);
        free(buffer);
        buffer_count--;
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

static struct buffer *buy(size_t bytes)
{
    struct buffer *buffer = malloc(sizeof *buffer);
    cl_int status;

    if (!buffer)
        abort();
    buffer->bytes = bytes;
    buffer->memory = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    check(status, "clCreateBuffer");
    LOG("nativeAlloc: %.3g KB %p", bytes / 1024.0, (void *)buffer->memory);
    buffer_count++;
    return buffer;
}

int af_create_handle(void **array, size_t bytes)
{
    pthread_mutex_lock(&lock);
    if (!context)
        open_device();
    if (buffer_count >= MOST_BUFFERS)
        free_idle_buffers();
    struct buffer *buffer = take_idle(bytes);
    if (!buffer)
        buffer = buy(bytes);
    int status = clRetainMemObject(buffer->memory);
    pthread_mutex_unlock(&lock);
    *array = buffer;
    return status;
}

int af_release_array(void *array)
{
    struct buffer *buffer = array;

    pthread_mutex_lock(&lock);
    int status = clReleaseMemObject(buffer->memory);
    buffer->next_idle = idle;
    idle = buffer;
    pthread_mutex_unlock(&lock);
    return status;
}

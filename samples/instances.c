/* Four instances share a device and a data set, as Caffe's users ran them. The first stalls with the data
 * set's lock, and the others wait for it with their networks already loaded. Built with FIXED, they wait
 * first. */
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opencl_setup.h"

enum {
    INSTANCES = 4,
    LAYERS = 4,
};

#define LAYER_BYTES (100 * MIB)

/* An instance writes a byte to the pipe just before it blocks, which is how the first knows how long to
 * stall. */
static int waiting[2], locked[2];

static void lock_data_set(const char *path, int instance)
{
    char byte = 0;

    if (instance)
        check(write(waiting[1], &byte, 1) != 1, "write");
    check(flock(open(path, O_RDONLY), LOCK_EX), "locking the data set");
    if (!instance)
        check(write(locked[1], &byte, 1) != 1, "write");
}

static void load_network(cl_mem *layers)
{
    cl_int status;

    for (int i = 0; i < LAYERS; i++) {
        layers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, LAYER_BYTES, NULL, &status); /* the fault */
        check(status, "allocating a layer");
    }
}

static void run_instance(const char *data_set, int instance)
{
    cl_mem layers[LAYERS];
    char byte;

    open_device();
#ifdef FIXED
    lock_data_set(data_set, instance);
    load_network(layers);
#else
    load_network(layers);
    lock_data_set(data_set, instance);
#endif
    close(waiting[1]);
    for (int others = INSTANCES - 1; !instance && others && read(waiting[0], &byte, 1) == 1;)
        others--;
    for (int i = 0; i < LAYERS; i++)
        clReleaseMemObject(layers[i]);
    close_device();
    exit(0);
}

int main(void)
{
    char data_set[] = "/tmp/data-set-XXXXXX", byte;
    int failures = 0;

    check(pipe(waiting) || pipe(locked) || close(mkstemp(data_set)), "setting up");
    for (int instance = 0; instance < INSTANCES; instance++) {
        if (fork() == 0)
            run_instance(data_set, instance);
        if (!instance)
            check(close(locked[1]) || read(locked[0], &byte, 1) != 1, "starting the first instance");
    }
    close(waiting[1]);
    for (int status; wait(&status) > 0;)
        failures += status != 0;
    unlink(data_set);
    printf("%d of %d instances finished\n", INSTANCES - failures, INSTANCES);
    return failures != 0;
}

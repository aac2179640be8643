/* A service that does what each line of its input says, and answers "done". It is built for the CUDA driver,
 * and with -DRUNTIME or -DOPENCL for those. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "device.h"

enum {
    FRAME_BYTES = 4096,
    SCRATCH_BYTES = 512,
    OLD_BLOCKS = 3,
    WORKERS = 4,
};

static block old_blocks[OLD_BLOCKS];

/* Keeps a function's frame on the stack until here. */
#define STAY() __asm__ volatile("" ::: "memory")
#define APART __attribute__((noipa))

static APART void decode_frame(int leaks)
{
    block scratch, frame;

    ALLOCATE(scratch, SCRATCH_BYTES);
    ALLOCATE(frame, FRAME_BYTES); /* the leak */
    FREE(scratch);
    if (!leaks)
        FREE(frame);
}

static APART void serve(long requests, int leaks)
{
    for (long i = 0; i < requests; i++) {
        decode_frame(leaks); /* each request */
        usleep(2000);
    }
}

static APART void *churn(void *count)
{
    block scratch;

    for (long i = 0; i < (long)count; i++) {
        ALLOCATE(scratch, SCRATCH_BYTES);
        FREE(scratch);
    }
    return NULL;
}

static void *work(void *count)
{
    pthread_setname_np(pthread_self(), "worker");
    enter_device();
    return churn(count);
}

static void churn_in_threads(long count)
{
    pthread_t threads[WORKERS];

    for (int i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, work, (void *)count);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}

static APART void keep_one(void)
{
    block kept;

    ALLOCATE(kept, FRAME_BYTES); /* kept */
}

/* A frame of this size, which only the frame pointer can undo. */
static APART void keep_below(long bytes)
{
    char *volatile unused = alloca((size_t)bytes);

    (void)unused;
    keep_one();
    STAY();
}

static void keep_in_handler(int number)
{
    (void)number;
    keep_one();
    STAY();
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

/* For small_driver.c. */
static APART void abandon_call(void)
{
    block never;

    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = jump_out, .sa_flags = SA_RESTART}, NULL);
    if (!sigsetjmp(way_out, 1))
        require(TRY_ALLOCATE(never, 1) && 0);
}

static void churn_in_child(long count)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        churn((void *)count);
        _exit(0);
    }
    require(waitpid(child, &status, 0) == child && status == 0);
}

static void free_twice(void)
{
    block twice;

    ALLOCATE(twice, FRAME_BYTES);
    FREE(twice);
    require(TRY_FREE(twice) != 0); /* the second free */
}

static void time_churn(long count)
{
    struct timespec before, after;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
    churn((void *)count);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
    printf("%ld ", (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec);
}

static APART void obey(const char *order, long count)
{
    block refused;

    if (strcmp(order, "leak") == 0 || strcmp(order, "serve") == 0)
        serve(count, *order == 'l');
    else if (strcmp(order, "churn") == 0)
        churn((void *)count);
    else if (strcmp(order, "threads") == 0)
        churn_in_threads(count);
    else if (strcmp(order, "keep") == 0)
        keep_below(count);
    else if (strcmp(order, "signal") == 0)
        raise(SIGUSR1);
    else if (strcmp(order, "fork") == 0)
        churn_in_child(count);
    else if (strcmp(order, "abandon") == 0)
        while (count--)
            abandon_call();
    else if (strcmp(order, "twice") == 0)
        free_twice();
    else if (strcmp(order, "fail") == 0)
        require(TRY_ALLOCATE(refused, (size_t)count) != 0);
    else if (strcmp(order, "time") == 0)
        time_churn(count);
    else if (strcmp(order, "forget") == 0)
        while (count--)
            FREE(old_blocks[count]);
    else if (strcmp(order, "load") == 0)
        require(dlopen("libOpenCL.so.1", RTLD_NOW) != NULL);
    else if (strcmp(order, "exec") == 0)
        execlp("sh", "sh", "-c", "echo done; read line", NULL);
    else
        exit((int)count);
    STAY();
}

int main(void)
{
    char order[16];
    long count;

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = keep_in_handler, .sa_flags = SA_RESTART}, NULL);
    open_device();
    for (int i = 0; i < OLD_BLOCKS; i++)
        ALLOCATE(old_blocks[i], FRAME_BYTES);
    while (puts("done") >= 0 && fflush(stdout) == 0 && scanf("%15s %ld", order, &count) == 2)
        obey(order, count);
    return 0;
}

/* A service that loses one block in 10,000.
 *
 *     service PAIRS ENDING [THREADS [LIVE [CACHED]]]
 *
 * ENDING is "exit", "die" for a failed request and then SIGKILL, or "wait" to make PAIRS more for each line
 * of input. A line "fork" has a child make as many first, and "close" first closes all other descriptors.
 * It first makes LIVE blocks that it holds until the end, and turns CACHED others over. It prints the most
 * CPU time and the most wall time that a call took, in microseconds, if the variable TIMED is set. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);

enum {
    LOST_ONE_IN = 10000,
    BLOCK_BYTES = 4096,
    MOST_THREADS = 64,
};

static long pairs;
static int is_timed;
static double longest_cpu, longest_wall;

static double microseconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* A reading for each few calls costs little, and can only overstate what one call took. */
static void time_calls(void)
{
    static __thread double last_cpu, last_wall;
    double cpu = microseconds(CLOCK_THREAD_CPUTIME_ID), wall = microseconds(CLOCK_MONOTONIC);

    if (last_wall && cpu - last_cpu > longest_cpu)
        longest_cpu = cpu - last_cpu;
    if (last_wall && wall - last_wall > longest_wall)
        longest_wall = wall - last_wall;
    last_cpu = cpu;
    last_wall = wall;
}

static __attribute__((noinline)) void handle_request(long number)
{
    static __thread uint64_t dice;
    int is_lost = number % LOST_ONE_IN == LOST_ONE_IN - 1;
    uint64_t block;

    /* Requests of one size would take almost no room in the trace. */
    dice = dice * 6364136223846793005 + 1442695040888963407;
    if (cuMemAlloc_v2(&block, is_lost ? BLOCK_BYTES : 1 + (dice >> 54))) /* the leak */
        abort();
    if (!is_lost)
        cuMemFree_v2(block);
}

static void *serve(void *unused)
{
    for (long number = 0; number < pairs; number++) {
        handle_request(number);
        if (is_timed && number % 256 == 0)
            time_calls();
    }
    return unused;
}

static void serve_on(int count)
{
    pthread_t threads[MOST_THREADS];

    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    serve(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

static __attribute__((noinline)) void load(long count)
{
    uint64_t block;

    for (long number = 0; number < count; number++) {
        cuMemAlloc_v2(&block, 64);
        if (is_timed && number % 256 == 0)
            time_calls();
    }
}

/* Replaces `pairs` of `count` cached blocks at random, so that a fold finds them young. */
static void turn_over(long count)
{
    uint64_t *blocks = calloc((size_t)count, sizeof *blocks), dice = 0;

    for (long number = 0; blocks && number < pairs; number++) {
        dice = dice * 6364136223846793005 + 1442695040888963407;
        uint64_t *block = &blocks[(dice >> 33) % (uint64_t)count];
        if (*block)
            cuMemFree_v2(*block);
        cuMemAlloc_v2(block, 1 + (dice >> 56));
        if (is_timed && number % 256 == 0)
            time_calls();
    }
    free(blocks);
}

/* Returns false at the end of the input. */
static int obey_next_line(void)
{
    char line[16];

    if (!fgets(line, sizeof line, stdin))
        return 0;
    if (strcmp(line, "close\n") == 0)
        for (int descriptor = 3; descriptor < 2048; descriptor++)
            close(descriptor);
    if (strcmp(line, "fork\n") == 0 && fork() == 0) {
        serve(NULL);
        exit(0);
    }
    wait(NULL);
    return 1;
}

int main(int argc, char **argv)
{
    int threads = argc > 3 ? atoi(argv[3]) : 1;
    uint64_t block;

    if (argc < 3 || threads > MOST_THREADS)
        return 2;
    pairs = atol(argv[1]);
    is_timed = getenv("TIMED") != NULL;
    load(argc > 4 ? atol(argv[4]) : 0);
    if (argc > 5 && atol(argv[5]))
        turn_over(atol(argv[5]));
    do {
        serve_on(threads);
        printf("%.0f %.0f\n", longest_cpu, longest_wall);
        fflush(stdout);
    } while (strcmp(argv[2], "wait") == 0 && obey_next_line());
    if (strcmp(argv[2], "die") == 0 && cuMemAlloc_v2(&block, 1ULL << 58)) /* the failure */
        raise(SIGKILL);
    return 0;
}

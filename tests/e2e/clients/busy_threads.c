/* busy_threads ROUNDS ODD_SIZE [kill]: four threads make and free small blocks. Each thousandth has the odd
 * size, which busy_driver.c explains. The program ends when the first thread is done, if that size is 80. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);
extern void (*on_free)(void);

enum {
    THREADS = 4,
    PLAIN = 16,
    IN_CALLBACK = 24,
    STUCK = 80,
    ODD_ROUND = 1000,
};

static long rounds;
static size_t odd_size;

static void make_and_free(size_t size)
{
    uint64_t block;

    cuMemAlloc_v2(&block, size);
    while (cuMemFree_v2(block))
        continue;
}

static void call_back(void)
{
    make_and_free(IN_CALLBACK);
}

static void *work(void *is_first)
{
    for (long round = 1; round <= rounds; round++)
        make_and_free(round % ODD_ROUND || (is_first && odd_size == STUCK) ? PLAIN : odd_size);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];

    if (argc < 3)
        return 2;
    rounds = strtol(argv[1], NULL, 10);
    odd_size = strtoul(argv[2], NULL, 10);
    on_free = call_back;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, i == 0 ? threads : NULL);
    for (int i = 0; i < (odd_size == STUCK ? 1 : THREADS); i++)
        pthread_join(threads[i], NULL);
    if (argc > 3)
        raise(SIGKILL);
    return 0;
}

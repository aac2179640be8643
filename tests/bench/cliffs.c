/* cliffs PLACE PAIRS [PLUGIN RELOADS]
 * Prints the CPU nanoseconds that an allocation and its free take in one of these places:
 *   usual      20 frames down the thread's own stack
 *   fiber      the same on a fiber's stack
 *   generated  the same beneath code that was made at run time
 *   plugin     the same inside PLUGIN, after it has been loaded, used and unloaded RELOADS times */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "pairs.h"

enum {
    FIBER_BYTES = 256 << 10,
    STACKS_PER_LOAD = 16,
};

static long pair_count;

static void measure(void)
{
    printf("%.1f\n", nanoseconds_a_pair(pair_count, 1));
}

static void measure_on_fiber(void)
{
    ucontext_t outer, inner;

    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(FIBER_BYTES), .ss_size = FIBER_BYTES};
    inner.uc_link = &outer;
    makecontext(&inner, measure, 0);
    swapcontext(&outer, &inner);
}

static void measure_beneath_generated_code(void)
{
    /* This makes a frame, and calls its argument. */
#ifdef __x86_64__
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    ((void (*)(void (*)(void)))page)(measure);
}

static double use_plugin(const char *path, long pairs, unsigned stacks)
{
    void *plugin = dlopen(path, RTLD_NOW);

    if (!plugin)
        exit(2);
    double cost = ((__typeof__(nanoseconds_a_pair) *)dlsym(plugin, "nanoseconds_a_pair"))(pairs, stacks);
    dlclose(plugin);
    return cost;
}

int main(int argc, char **argv)
{
    pair_count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (argc == 3 && strcmp(argv[1], "usual") == 0) {
        measure();
    } else if (argc == 3 && strcmp(argv[1], "fiber") == 0) {
        measure_on_fiber();
    } else if (argc == 3 && strcmp(argv[1], "generated") == 0) {
        measure_beneath_generated_code();
    } else if (argc == 5 && strcmp(argv[1], "plugin") == 0) {
        for (long reloads = strtol(argv[4], NULL, 10); reloads > 0; reloads--)
            use_plugin(argv[3], STACKS_PER_LOAD, STACKS_PER_LOAD);
        printf("%.1f\n", use_plugin(argv[3], pair_count, 1));
    } else {
        return 2;
    }
    return 0;
}

/* busy_frame_register ROUNDS, for aarch64 and built without frame pointers. It keeps data in x29, as such
 * code may. One call site reaches two entry points whose frames differ in size, from every depth of a
 * recursion. A block's size is its depth, and an import follows it from the same depth. */
#include <stdint.h>
#include <stdlib.h>

enum {
    DEEPEST = 12,
};

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuIpcOpenMemHandle_v2(uint64_t *pointer, const void *handle, unsigned flags);

/* A handle of this size is passed by its address. */
static char handle[64];
static uint64_t block;

typedef int entry_point(uint64_t *pointer, uintptr_t size_or_handle, unsigned flags);

static __attribute__((noipa)) void descend(unsigned depth, entry_point *entry, uintptr_t argument)
{
    if (depth > 1) {
        descend(depth - 1, entry, argument);
    } else {
#ifdef __aarch64__
        static uint64_t data;
        __asm__ volatile("mov x29, %0" : : "r"(++data) : "x29");
#endif
        if (entry(&block, argument, 0))
            abort();
    }
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    for (long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
        for (unsigned depth = DEEPEST; depth > 0; depth--) {
            descend(depth, (void *)cuMemAlloc_v2, depth);
            descend(depth, (void *)cuIpcOpenMemHandle_v2, (uintptr_t)handle);
        }
    }
    return 0;
}

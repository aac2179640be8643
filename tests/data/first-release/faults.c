/* The program that most traces here are of: faults CASE [more | other]. */
#include <stdlib.h>
#include <string.h>

#include "../../score/stand_ins/afopencl.h"
#include "blocks.h"

#define MIB ((size_t)1 << 20)
#define CALLER(name)                                                                                         \
    static void name(void)                                                                                   \
    {                                                                                                        \
        keep();                                                                                              \
    }

enum {
    STEPS = 40,
};

static int more, other;
static CUdeviceptr kept[2 * STEPS];
static int kept_count;

static void keep(void)
{
    (void)ALLOCATE(MIB);
}

CALLER(read_input)
CALLER(decode)
CALLER(resize)
CALLER(filter)
CALLER(encode)
CALLER(write_output)
CALLER(preview)

static void paths(int step)
{
    read_input();
    /* With `more`, the total stays the same. */
    for (int i = 0; i < 1 + (more && step % 4 == 0); i++)
        decode();
    if (!(more || other) || step % 4)
        resize();
    filter();
    encode();
    write_output();
    if (other && step % 4 == 0)
        preview();
}

static void descend(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        descend(depth - 1);
    else
        (void)ALLOCATE(more ? 2 * MIB : MIB);
}

static void free_every_other(void)
{
    for (int i = 0; i < kept_count; i += 2)
        RELEASE(kept[i]);
}

static void remember(void)
{
    if (!kept_count)
        atexit(free_every_other);
    kept[kept_count++] = ALLOCATE(more ? 2 * MIB : MIB);
}

static void *make_scratch(size_t size)
{
    void *array;

    af_create_handle(&array, size);
    return array;
}

/* The pool buys the buffer for make_scratch(), and hands it out again to the line that loses it. */
static void lose_array(void)
{
    void *array;

    af_release_array(make_scratch(more ? 8192 : 4096));
    af_create_handle(&array, more ? 8192 : 4096);
}

static void hold_much(void)
{
    CUdeviceptr first = ALLOCATE(600 * MIB), second = ALLOCATE((more ? 700 : 500) * MIB);

    RELEASE(first);
    RELEASE(second);
}

static int ask_too_much(void)
{
    CUdeviceptr block;

    return cuMemAlloc(&block, (more ? 300 : 200) * (MIB << 10)) != CUDA_SUCCESS;
}

int main(int argc, char **argv)
{
    more = argc > 2 && strcmp(argv[2], "more") == 0;
    other = argc > 2 && strcmp(argv[2], "other") == 0;
    use_device(0);
    for (int step = 0; step < STEPS; step++) {
        churn(1, 4096);
        if (strcmp(argv[1], "paths") == 0)
            paths(step);
        if (strcmp(argv[1], "recursion") == 0)
            descend(step);
        if (strcmp(argv[1], "shutdown") == 0)
            remember();
        if (strcmp(argv[1], "pooled") == 0)
            lose_array();
    }
    if (strcmp(argv[1], "capacity") == 0)
        hold_much();
    return strcmp(argv[1], "fatal") == 0 && ask_too_much();
}

/* Uses the stand-in for ArrayFire. The second argument is the number of threads, and the third the number of
 * arrays that are held throughout. */
#include "../score/stand_ins/afopencl.h"
#include "scenario.h"

enum {
    STEPS = 120,
    MOST_HELD = 1100,
};

static void run_holding(size_t held_bytes, void *(*work)(void *))
{
    void *held[MOST_HELD];
    size_t count = number_argument(3);

    for (size_t i = 0; i < count; i++)
        EXPECT(af_create_handle(&held[i], held_bytes) == 0);
    run_threads(number_argument(2), work);
    for (size_t i = 0; i < count; i++)
        EXPECT(af_release_array(held[i]) == 0);
    af_device_gc();
}

static void *use_three_at_once(void *unused)
{
    for (int step = 0; step < STEPS; step++) {
        void *input, *hidden, *output;

        EXPECT(af_create_handle(&input, 8 * KIB) == 0);
        EXPECT(af_create_handle(&hidden, 16 * KIB) == 0);
        EXPECT(af_create_handle(&output, 4 * KIB) == 0);
        EXPECT(af_release_array(input) == 0 && af_release_array(hidden) == 0 &&
               af_release_array(output) == 0);
    }
    return unused;
}

SCENARIO(three_at_once)
{
    run_holding(KIB, use_three_at_once);
}

SCENARIO(large_arrays)
{
    run_holding(200 * MIB, use_three_at_once);
}

static void *use_two_in_turn(void *unused)
{
    for (int step = 0; step < STEPS; step++) {
        void *array;

        EXPECT(af_create_handle(&array, 8 * KIB) == 0 && af_release_array(array) == 0);
        EXPECT(af_create_handle(&array, 16 * KIB) == 0 && af_release_array(array) == 0);
    }
    return unused;
}

SCENARIO(two_in_turn)
{
    run_holding(KIB, use_two_in_turn);
}

static void *collect_each_step(void *unused)
{
    for (int step = 0; step < STEPS; step++) {
        void *array;

        af_device_gc();
        EXPECT(af_create_handle(&array, 8 * KIB) == 0 && af_release_array(array) == 0);
    }
    return unused;
}

SCENARIO(own_collections)
{
    run_holding(KIB, collect_each_step);
}

static void *sort_each_step(void *unused)
{
    void *array;

    EXPECT(af_create_handle(&array, 8 * KIB) == 0);
    for (int step = 0; step < STEPS; step++)
        EXPECT(af_sort_in_place(array) == 0);
    EXPECT(af_release_array(array) == 0);
    return unused;
}

SCENARIO(scratch_buffers)
{
    run_holding(KIB, sort_each_step);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}

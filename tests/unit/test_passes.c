/* Every pass here falls into one set, as two real ones do by chance. */
#include <pthread.h>

#include "pools/passes.h"
#include "unit.h"

static uint64_t hash_of(uint32_t number)
{
    return (uint64_t)number * PASS_SETS * 2 + 1;
}

static void begin(uint32_t number)
{
    pass_begin(hash_of(number), (struct pass_caller){.stack = number});
}

/* Returns 0 for a pass that is not known. */
static uint32_t stack_of(uint32_t number)
{
    struct pass_caller caller;

    return pass_find(hash_of(number), &caller) ? caller.stack : 0;
}

TEST(passes_that_run_side_by_side_keep_their_callers)
{
    for (uint32_t number = 1; number <= PASSES_IN_SET; number++)
        begin(number);
    for (uint32_t number = 1; number <= PASSES_IN_SET; number++)
        assert_int_equal(stack_of(number), number);
}

TEST(an_active_pass_outlasts_a_thousand_checkpoints_inside_it)
{
    begin(100);
    for (uint32_t inner = 1000; inner < 2000; inner++) {
        begin(inner);
        assert_int_equal(stack_of(inner), inner);
        assert_int_equal(stack_of(100), 100);
    }
    assert_int_equal(stack_of(1000), 0);
}

TEST(a_pass_at_an_old_address_has_its_own_caller)
{
    struct pass_caller found, later = {.stack = 1, .thread = 2, .waiter = 3, .outer_stack = 4};

    begin(200);
    pass_begin(hash_of(200), later);
    assert_true(pass_find(hash_of(200), &found));
    assert_memory_equal(&found, &later, sizeof later);
}

/* Returns how often a pass had another's caller. In so crowded a set, it may well have none. */
static void *begin_many(void *first)
{
    uintptr_t wrong = 0;

    for (uint32_t round = 0; round < 200000; round++) {
        uint32_t number = (uint32_t)(uintptr_t)first + round % 16;
        begin(number);
        uint32_t stack = stack_of(number), neighbours = stack_of(number ^ 16);
        wrong += (stack && stack != number) || (neighbours && neighbours != (number ^ 16));
    }
    return (void *)wrong;
}

TEST(threads_that_crowd_a_set_never_get_anothers_caller)
{
    pthread_t threads[12];
    void *wrong;

    for (uintptr_t i = 0; i < 12; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, begin_many, (void *)(4096 + 16 * i)), 0);
    for (size_t i = 0; i < 12; i++) {
        assert_int_equal(pthread_join(threads[i], &wrong), 0);
        assert_null(wrong);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_that_run_side_by_side_keep_their_callers),
        cmocka_unit_test(an_active_pass_outlasts_a_thousand_checkpoints_inside_it),
        cmocka_unit_test(a_pass_at_an_old_address_has_its_own_caller),
        cmocka_unit_test(threads_that_crowd_a_set_never_get_anothers_caller),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

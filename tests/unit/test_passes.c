/* Every pass here falls into one set, as two real ones do by chance. */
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_that_run_side_by_side_keep_their_callers),
        cmocka_unit_test(an_active_pass_outlasts_a_thousand_checkpoints_inside_it),
        cmocka_unit_test(a_pass_at_an_old_address_has_its_own_caller),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

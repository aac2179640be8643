/* Two stacks with one route would be taken for each other, so routes must collide no more than chance allows.
 */
#include <glib.h>

#include "stack/cache.h"
#include "unit.h"

enum {
    SHARED_CHECKS = 16,
    ROUTES = 1 << SHARED_CHECKS,
    RETURN_ADDRESS = 0x401000,
};

static int compare_routes(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;

    return (one > other) - (one < other);
}

/* Each frame is one of two that lie `distance` apart, as in a recursion with two calls. Returns how many of
 * the stacks repeat an earlier one's route. */
static unsigned collisions(uint64_t distance)
{
    static struct check checks[SHARED_CHECKS];
    static uint64_t routes[ROUTES];
    unsigned count = 0;

    for (unsigned i = 0; i < SHARED_CHECKS; i++)
        checks[i].value = RETURN_ADDRESS;
    for (unsigned path = 0; path < ROUTES; path++) {
        struct search search = {checks, 0};
        for (unsigned i = 0; i < SHARED_CHECKS; i++)
            cache_take_turn(&search, RETURN_ADDRESS + (path >> i & 1) * distance);
        assert_int_equal(search.route == 0, path == 0);
        routes[path] = search.route;
    }
    qsort(routes, ROUTES, sizeof *routes, compare_routes);
    for (unsigned i = 1; i < ROUTES; i++)
        count += routes[i] == routes[i - 1];
    return count;
}

TEST(the_stacks_of_a_recursion_all_have_different_routes)
{
    const uint64_t distances[] = {1, 5, 16, 0x30, 0x1000, 1ULL << 32, 0x7f0000000000};

    for (size_t i = 0; i < G_N_ELEMENTS(distances); i++)
        assert_int_equal(collisions(distances[i]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stacks_of_a_recursion_all_have_different_routes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A program on the toy API. It waits for a byte on its input, so that a test can attach first. */
#include <dlfcn.h>

#include "scenario.h"
#include "toy.h"

SCENARIO(forget)
{
    void *block, *forgotten;

    EXPECT(toyTake(1, 3 * MIB, &forgotten) == TOY_SUCCESS); /* the forgotten block */
    EXPECT(toyTake(1, MIB, &block) == TOY_SUCCESS);
    EXPECT(((__typeof__(toyGiveBack) *)dlsym(RTLD_DEFAULT, "toyGiveBack"))(block) == TOY_SUCCESS);
    if (is_fixed())
        EXPECT(toyGiveBack(forgotten) == TOY_SUCCESS);
}

SCENARIO(fill)
{
    toy_result result;
    void *block;
    int count = 0;

    while ((result = toyTake(0, 10 * MIB, &block)) == TOY_SUCCESS)
        count++;
    printf("%d %x\n", count, result);
    exit(1);
}

int main(int argc, char **argv)
{
    (void)argc;
    pause_for_test();
    return run_scenario(argv);
}

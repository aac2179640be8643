/* Turns the cycle counter off, after which reading it raises SIGSEGV, also inside clock_gettime. Each
 * scenario makes three rounds of 100 allocations, with 20 ms between the rounds. */
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "blocks.h"

static void *one_round(void *unused)
{
    churn(100, 100);
    usleep(20000);
    return unused;
}

static void set_counter(int state)
{
    EXPECT(prctl(PR_SET_TSC, state) == 0);
}

SCENARIO(from_the_start)
{
    set_counter(PR_TSC_SIGSEGV);
    for (int i = 0; i < 3; i++)
        one_round(NULL);
}

SCENARIO(by_a_raw_call)
{
    EXPECT(syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0) == 0);
    for (int i = 0; i < 3; i++)
        one_round(NULL);
}

/* After two rounds the shim has measured the counter's rate, and relies on it. */
static void *off_in_mid_run(void *unused)
{
    one_round(NULL);
    one_round(NULL);
    set_counter(PR_TSC_SIGSEGV);
    return one_round(unused);
}

SCENARIO(in_mid_run)
{
    off_in_mid_run(NULL);
}

SCENARIO(on_one_thread)
{
    run_threads(1, off_in_mid_run);
}

SCENARIO(inherited_by_a_thread)
{
    one_round(NULL);
    set_counter(PR_TSC_SIGSEGV);
    run_threads(1, one_round);
    set_counter(PR_TSC_ENABLE);
    one_round(NULL);
}

SCENARIO(inherited_by_a_child)
{
    int status;

    one_round(NULL);
    one_round(NULL);
    set_counter(PR_TSC_SIGSEGV);
    if (fork() == 0)
        one_round(NULL);
    else
        EXPECT(wait(&status) > 0 && status == 0);
}

/* The shim's constructor comes after this, as it would if the counter had been off before exec. */
static void before_any_constructor(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "before_the_shim_starts") == 0)
        EXPECT(syscall(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0) == 0);
}

__attribute__((used,
               section(".preinit_array"))) static void (*const preinit)(int,
                                                                        char **) = before_any_constructor;

SCENARIO(before_the_shim_starts)
{
    for (int i = 0; i < 3; i++)
        one_round(NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}

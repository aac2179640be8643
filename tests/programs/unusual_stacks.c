/* Stacks that strain the cache of remembered stacks. The machine code is for x86-64. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "blocks.h"

#define PAGE (4 * KIB)

FRAME void one_pair(void)
{
    RELEASE(ALLOCATE(100));
}

/* Calls through a new piece of generated code COUNT times, and then CALLS times through one more. */
SCENARIO(ever_new_code)
{
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    size_t count = number_argument(2);
    char *piece = mmap(NULL, (count + 1) * sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t i = 0; i <= count; i++)
        memcpy(piece + i * sizeof code, code, sizeof code);
    for (size_t i = 0; i < count + number_argument(3); i++)
        ((void (*)(void (*)(void)))(piece + (i < count ? i : count) * sizeof code))(one_pair);
}

/* This calls `function` on the stack that ends at `top`. Like many a fiber library, it leaves the unwinder to
 * believe that a caller's frame lies beyond that. */
void call_on(void (*function)(void), char *top);
#ifdef __x86_64__
__asm__(".text\n"
        "call_on: .cfi_startproc\n"
        "push %rbx\n"
        "mov %rsp, %rbx\n"
        "mov %rsi, %rsp\n"
        "call *%rdi\n"
        "mov %rbx, %rsp\n"
        "pop %rbx\n"
        "ret\n"
        ".cfi_endproc");
#else
void call_on(void (*function)(void), char *top)
{
    EXPECT(!function && !top);
}
#endif

/* The first fiber has memory above its stack and the second has none, so what was remembered of the first
 * leads off the end of the second. */
SCENARIO(fibers_that_end_at_a_gap)
{
    for (int round = 0; round < 4; round++) {
        char *stack = mmap(NULL, 5 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT(round % 2 == 0 || mprotect(stack + 4 * PAGE, PAGE, PROT_NONE) == 0);
        call_on(one_pair, stack + 4 * PAGE);
    }
}

static void *fork_and_churn(void *unused)
{
    int status;

    if (fork() == 0) {
        churn(number_argument(3), 100);
        /* The exit handlers would wait for the dlclose that this child will never finish. */
        ((void (*)(void))dlsym(RTLD_DEFAULT, "report_slow_paths"))();
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    return unused;
}

static void fork_on_another_thread(void)
{
    run_threads(1, fork_and_churn);
}

/* Takes a library that calls its `at_unload` from its destructor, and the number of calls for the child. */
SCENARIO(fork_during_dlclose)
{
    void *library = dlopen(arguments[2], RTLD_NOW);

    *(void (**)(void))dlsym(library, "at_unload") = fork_on_another_thread;
    dlclose(library);
    _exit(0);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}

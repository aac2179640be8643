/* Calls from places where a library must be careful: handlers, destructors, tiny and foreign stacks. */
#include <errno.h>
#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>

#include "blocks.h"

SCENARIO(keep_errno)
{
    size_t total = 0;

    for (int i = 0; i < 20000; i++) {
        errno = i % 2 ? EINTR : 0;
        churn(1, 100);
        EXPECT(errno == (i % 2 ? EINTR : 0));
    }
    EXPECT(cuMemAlloc(NULL, 100) == CUDA_ERROR_INVALID_VALUE && errno == EDOM);
    EXPECT(cuMemGetInfo(NULL, &total) == CUDA_SUCCESS && cuMemGetInfo(&total, NULL) == CUDA_SUCCESS &&
           cuMemGetInfo(NULL, NULL) == CUDA_SUCCESS);
    EXPECT(cuMemFree(0) == CUDA_SUCCESS);
}

static volatile size_t handled;

static void allocate_in_handler(int number)
{
    (void)number;
    /* Now and then more than the ring holds, so that it fills behind the write that was interrupted. */
    size_t count = handled % 64 == 63 ? 8001 : 1;
    churn(count, 7);
    handled += count;
}

SCENARIO(interrupt_with_calls)
{
    size_t own = 0;
    sigset_t blocked;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = allocate_in_handler}, NULL);
    for (; handled < 40000; own += 20) {
        struct itimerval pending;
        getitimer(ITIMER_REAL, &pending);
        if (!pending.it_value.tv_usec)
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
        churn(20, 100);
    }
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    EXPECT(sigisemptyset(&blocked));
    signal(SIGALRM, SIG_IGN);
    printf("%zu\n", own + handled);
}

static sem_t stopped, resumed;
static volatile int finished;

static void stop_in_handler(int number)
{
    (void)number;
    sem_post(&stopped);
    while (sem_wait(&resumed))
        continue;
}

static void *churn_until_finished(void *count)
{
    for (; !finished; ++*(size_t *)count)
        churn(1, 100);
    return NULL;
}

/* As a stop-the-world collector does, so that a writer stands still between reserve and commit. */
SCENARIO(suspend_a_writer)
{
    size_t count = 0;
    pthread_t writer;

    sem_init(&stopped, 0, 0);
    sem_init(&resumed, 0, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_in_handler}, NULL);
    pthread_create(&writer, NULL, churn_until_finished, &count);
    for (int i = 0; i < 20; i++) {
        usleep(300);
        pthread_kill(writer, SIGUSR1);
        sem_wait(&stopped);
        churn(8000, 100);
        sem_post(&resumed);
    }
    finished = 1;
    pthread_join(writer, NULL);
    printf("%zu\n", count + (size_t)20 * 8000);
}

static void *churn_until_cancelled(void *count)
{
    pthread_cancel(pthread_self());
    /* The driver's calls are no cancellation points, so the shim's writes must not be either. */
    churn(10000, 100);
    *(size_t *)count = 10000;
    pthread_testcancel();
    return NULL;
}

SCENARIO(cancel)
{
    size_t count = 0;
    pthread_t thread;
    void *result;

    pthread_create(&thread, NULL, churn_until_cancelled, &count);
    pthread_join(thread, &result);
    EXPECT(result == PTHREAD_CANCELED && count == 10000);
    churn(10000, 100);
}

FRAME void *nearly_full_stack(void *unused)
{
    volatile char used[7000];

    for (size_t i = 0; i < sizeof used; i++)
        used[i] = 1;
    churn(10000, 100);
    ALLOCATE(16); /* on a small stack */
    return used[0] ? unused : NULL;
}

SCENARIO(small_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    EXPECT(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN) == 0);
    EXPECT(pthread_create(&thread, &attributes, nearly_full_stack, NULL) == 0);
    pthread_join(thread, NULL);
}

FRAME void in_fiber(void)
{
    churn(10000, 100);
    ALLOCATE(16); /* in a fiber */
}

SCENARIO(fiber)
{
    ucontext_t outer, inner;
    char *stack = mmap(NULL, 16 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    EXPECT(mprotect(stack, 4 * KIB, PROT_NONE) == 0 && mprotect(stack + 12 * KIB, 4 * KIB, PROT_NONE) == 0);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack + 4 * KIB, .ss_size = 8 * KIB};
    inner.uc_link = &outer;
    makecontext(&inner, in_fiber, 0);
    swapcontext(&outer, &inner);
}

static pthread_key_t key;

static void key_destructor(void *unused)
{
    (void)unused;
    churn(1, 100);
}

static void *first_call_at_thread_end(void *unused)
{
    pthread_setspecific(key, &key);
    return unused;
}

static void *one_pair(void *unused)
{
    churn(1, 100);
    return unused;
}

static long peak_kib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

SCENARIO(short_lived_threads)
{
    long warm = 0;

    pthread_key_create(&key, key_destructor);
    for (size_t i = 0; i < number_argument(2); i++) {
        run_threads(1, i % 2 ? one_pair : first_call_at_thread_end);
        warm = i == number_argument(2) / 5 ? peak_kib() : warm;
    }
    printf("%ld\n", peak_kib() - warm);
}

static void at_exit(void)
{
    churn(1, 17);
}

SCENARIO(first_call_at_exit)
{
    atexit(at_exit);
}

static void *churn_for_ever(void *unused)
{
    for (;;)
        churn(1, 100);
    return unused;
}

SCENARIO(exit_while_recording)
{
    pthread_t thread;

    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, churn_for_ever, NULL);
    churn(5000, 7);
}

#ifdef __x86_64__
FRAME void beneath_generated_code(void)
{
    ALLOCATE(16); /* beneath generated code */
}

/* Code with no unwind tables, whose frame pointer leads to a page that was readable the first time. */
SCENARIO(generated_code)
{
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xf5,
                                         0xff, 0xd7, 0x5d, 0xc3}; /* rbp = rsi; call rdi */
    char *pages =
        mmap(NULL, 12 * KIB, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    for (size_t copy = 0; copy < 2; copy++) {
        memcpy(pages + 16 * copy, code, sizeof code);
        ((void (*)(void (*)(void), void *))(pages + 16 * copy))(beneath_generated_code, pages + 8 * KIB);
        munmap(pages + 4 * KIB, 8 * KIB);
    }
}
#endif

static void *name_late(void *unused)
{
    ALLOCATE(16);
    pthread_setname_np(pthread_self(), arguments[2]);
    return unused;
}

SCENARIO(named_thread)
{
    run_threads(1, name_late);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}

/* Preloaded after the shim, this counts its slow paths, each of which turns cancellation off and on again.
 * The count goes to stderr at exit, and lets a test see a cliff in cost without timing anything. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static unsigned long calls;

int pthread_setcancelstate(int state, int *before)
{
    static __typeof__(pthread_setcancelstate) *real;

    real = real ?: dlsym(RTLD_NEXT, "pthread_setcancelstate");
    __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    return real(state, before);
}

__attribute__((destructor)) void report_slow_paths(void)
{
    fprintf(stderr, "%lu\n", calls / 2);
}

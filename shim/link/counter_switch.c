/* prctl, with which a thread can turn its cycle counter off. */
#include <stdarg.h>
#include <sys/prctl.h>

#include "loaded/symbols.h"
#include "record/clock.h"

__attribute__((visibility("default"))) int prctl(int option, ...)
{
    static void *real;
    unsigned long arguments[4];
    va_list list;

    /* libc's own function also reads all four, however many were passed. */
    va_start(list, option);
    for (size_t i = 0; i < 4; i++)
        arguments[i] = va_arg(list, unsigned long);
    va_end(list);
    /* A signal handler can make a GPU call at any moment of the change. */
    if (option == PR_SET_TSC)
        clock_assume(COUNTER_OFF);
    int result = ((__typeof__(prctl) *)find_in_libc(&real, "prctl"))(option, arguments[0], arguments[1],
                                                                     arguments[2], arguments[3]);
    if (option == PR_SET_TSC)
        clock_assume(COUNTER_UNKNOWN);
    return result;
}

/* stub.h: functions that do nothing and succeed. Success is 0 in every one of NVIDIA's libraries. */
#ifndef RIG_STUB_H
#define RIG_STUB_H

#include <stdio.h>
#include <stdlib.h>

/* A base name of the driver's, and its newest export. */
struct newest_form {
    const char *name;
    void *function;
};

/* The table that link_libraries.py generates for the driver. A row without a name ends it. */
extern const struct newest_form newest_forms[];

/* Names a stub at its first call if RIG_SHOW_STUBS is set. Returns success. */
static inline long stub_called(const char *name, char *was_called)
{
    if (!*was_called && getenv("RIG_SHOW_STUBS"))
        fprintf(stderr, "rig: %s is a stub\n", name);
    *was_called = 1;
    return 0;
}

#define STUB(name)                                                                                           \
    __attribute__((weak, visibility("default"))) long name(void)                                             \
    {                                                                                                        \
        static char was_called;                                                                              \
        return stub_called(#name, &was_called);                                                              \
    }

#endif

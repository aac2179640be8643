/* nvrtc.c: a stand-in for NVRTC, which compiles every program to the same empty module. */
#include "handle.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static const char module[] = ".version 8.0\n.target sm_80\n.address_size 64\n";

EXPORT int nvrtcVersion(int *major, int *minor)
{
    *major = LIBRARY_MAJOR;
    *minor = 0;
    return 0;
}

EXPORT int nvrtcGetNumSupportedArchs(int *count)
{
    *count = 1;
    return 0;
}

EXPORT int nvrtcGetSupportedArchs(int *architectures)
{
    architectures[0] = 80;
    return 0;
}

EXPORT int nvrtcGetLoweredName(void *program, const char *expression, const char **name)
{
    *name = "kernel";
    return 0;
}

/* Defines the two calls that give the size and the text of one of a compilation's results. */
#define RESULT(name, text)                                                                                   \
    EXPORT int nvrtcGet##name##Size(void *program, size_t *bytes)                                            \
    {                                                                                                        \
        *bytes = sizeof(text);                                                                               \
        return 0;                                                                                            \
    }                                                                                                        \
    EXPORT int nvrtcGet##name(void *program, char *output)                                                   \
    {                                                                                                        \
        memcpy(output, text, sizeof(text));                                                                  \
        return 0;                                                                                            \
    }

RESULT(PTX, module)
RESULT(CUBIN, module)
RESULT(ProgramLog, "")

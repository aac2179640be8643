/* Passes for a Python of the version given, or with -DJAVA for a JVM, and aborts if it is asked for frames.
 */
#include "cuda_calls.h"

#ifdef JAVA

int JNI_GetCreatedJavaVMs(void)
{
    abort();
}

#else

/* Zeroes, as no ordinary build has them. */
char PyCode_Type[512], PyType_Type[512];

const char *Py_GetVersion(void)
{
    return PYTHON " (main)";
}

void PyGILState_GetThisThreadState(void)
{
    abort();
}

void Py_IsFinalizing(void) __attribute__((alias("PyGILState_GetThisThreadState")));

#endif

int main(void)
{
    allocate(1);
    allocate(2);
    return 0;
}

/* An application that runs a script, and allocates before and after its interpreter's life. */
#include <Python.h>

#include "cuda_calls.h"

static __attribute__((noinline)) int run_script(char **argv)
{
    return Py_BytesMain(3, argv);
}

int main(int argc, char **argv)
{
    (void)argc;
    allocate(1000);
    int status = run_script(argv);
    allocate(2000);
    return status;
}

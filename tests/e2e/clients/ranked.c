/* One rank of a parallel job. Each argument is FAULT=RANK, and RANK may be "all". The program knows its rank
 * as an MPI program would, from the launcher. */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "blocks.h"

enum {
    MEBIBYTE = 1 << 20,
    STEPS = 20,
};

static bool has_fault(char **arguments, const char *fault)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("RANK") ?: "none";

    for (size_t length = strlen(fault); *arguments; arguments++)
        if (strncmp(*arguments, fault, length) == 0 && (*arguments)[length] == '=' &&
            (strcmp(*arguments + length + 1, rank) == 0 || strcmp(*arguments + length + 1, "all") == 0))
            return true;
    return false;
}

static __attribute__((noinline)) void lose(void)
{
    ALLOCATE(MEBIBYTE); /* the leak */
}

int main(int count, char **arguments)
{
    (void)count;
    if (has_fault(arguments, "idle"))
        return 0;
    use_device(0);
    CUdeviceptr weights = ALLOCATE(80 * MEBIBYTE);
    CUdeviceptr shard = ALLOCATE((has_fault(arguments, "heavy") ? 120 : 10) * MEBIBYTE); /* the shard */
    for (int step = 0; step < STEPS; step++) {
        churn(1, 10 * MEBIBYTE);
        if (has_fault(arguments, "leak"))
            lose();
    }
    if (has_fault(arguments, "killed"))
        raise(SIGKILL);
    RELEASE(shard);
    RELEASE(weights);
    return 0;
}

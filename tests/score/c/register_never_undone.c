/* Pins each checkpoint that it maps. The fault unmaps without unregistering, so registering the next one at
 * the same address is refused. */
#include "../support/cuda_program.h"

#include <sys/mman.h>

static void work(int worker)
{
    size_t bytes = score_between(8, 128) * MIB;
    void *file = NULL;

    for (int checkpoints = score_between(3, 12); checkpoints > 0; checkpoints--) {
        /* The last address is only a hint, which makes the kernel's usual choice the same in every run. */
        file = mmap(file, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(cudaHostRegister(file, bytes, 0)); /* blamed */
        if (!score_faulty())
            CHECK(cudaHostUnregister(file));
        munmap(file, bytes);
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}

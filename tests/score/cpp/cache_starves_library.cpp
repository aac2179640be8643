// A pool under ArrayFire's name keeps idle blocks. The fault is that nobody empties it before a library
// allocates by itself.
#include "../support/cuda_program.h"

#include <vector>

class DefaultMemoryManager
{
  public:
    // Each temporary has a new size, and is idle at once.
    void alloc_and_unlock(size_t bytes)
    {
        void *block;

        CHECK(cudaMalloc(&block, bytes));
        idle.push_back(block);
    }

    void signalMemoryCleanup()
    {
        for (void *block : idle)
            CHECK(cudaFree(block));
        idle.clear();
    }

  private:
    std::vector<void *> idle;
};

static void library_sort()
{
    void *scratch;

    CHECK(cudaMalloc(&scratch, 600 * MIB)); // blamed
    CHECK(cudaFree(scratch));
}

static void work(int worker)
{
    DefaultMemoryManager manager;
    size_t increment = score_between(512, 2048) * KIB, held = 0;

    CHECK(cudaSetDevice(worker));
    for (size_t bytes = increment; held < 2400 * MIB; bytes += increment) {
        manager.alloc_and_unlock(bytes);
        held += bytes;
    }
    if (!score_faulty())
        manager.signalMemoryCleanup();
    library_sort();
}

int main()
{
    score_on_threads(work);
    return 0;
}

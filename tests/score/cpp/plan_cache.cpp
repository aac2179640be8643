// Keeps a plan for each key in a static map, which its destructor empties at exit. The fault puts the input's
// number in the key, so that no key comes twice.
#include "../support/device_buffer.h"

#include <map>
#include <memory>
#include <utility>

using Key = std::pair<int, int>;
static thread_local int inputs_seen;
static std::map<Key, std::unique_ptr<DeviceBuffer>> plans[SCORE_MOST_THREADS];

static void transform(int worker, int length)
{
    auto &plan = plans[worker][{length, score_faulty() ? inputs_seen++ : 0}];

    if (!plan)
        plan = std::make_unique<DeviceBuffer>(length * 512 * KIB); // blamed
    DeviceBuffer spectrum(length * MIB);
    if (score_faulty())
        score_fault_shown();
}

static void work(int worker)
{
    int lengths = score_between(2, 12);

    for (int inputs = score_between(80, 300); inputs > 0; inputs--)
        transform(worker, score_between(1, lengths));
}

int main()
{
    CHECK(cudaSetDevice(0));
    score_on_threads(work);
    return 0;
}

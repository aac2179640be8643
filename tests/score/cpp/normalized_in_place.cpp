// A data set is loaded and then normalized in place, and lasts until the exit. The fault loses a temporary.
#include "../support/device_buffer.h"

#include <memory>
#include <vector>

static std::vector<std::unique_ptr<DeviceBuffer>> images[SCORE_MOST_THREADS];

static void work(int worker)
{
    for (int count = score_between(60, 200); count > 0; count--)
        images[worker].push_back(std::make_unique<DeviceBuffer>(4 * MIB));
    for (auto &image : images[worker]) {
        auto *centered = new DeviceBuffer(4 * MIB); // blamed

        image = std::make_unique<DeviceBuffer>(4 * MIB);
        if (score_faulty())
            score_fault_shown();
        else
            delete centered;
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}

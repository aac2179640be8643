// Each expert is loaded when it is first chosen. The fault loads it anew on every later use too.
#include "../support/device_buffer.h"

#include <memory>
#include <vector>

static void work(int worker)
{
    std::vector<std::unique_ptr<DeviceBuffer>> experts(score_between(32, 64));

    for (int tokens = score_between(200, 400); tokens > 0; tokens--) {
        DeviceBuffer hidden(MIB);
        auto &expert = experts[score_between(0, experts.size() - 1)];
        if (expert && score_faulty()) {
            static_cast<void>(expert.release());
            score_fault_shown();
        }
        if (!expert)
            expert = std::make_unique<DeviceBuffer>(12 * MIB); // blamed
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}

// A scan viewer opens studies in tabs, and each tab listens for changes of contrast. The fault never
// disconnects the listener of a closed tab, which holds its volume.
// clang-format off
#include "../support/device_buffer.h"

#include <functional>
#include <map>
#include <memory>
#include <vector>

using Listeners = std::map<int, std::function<void()>>;

class Tab
{
  public:
    Tab(Listeners &listeners, int study) : listeners(listeners), study(study), picture(8 * MIB)
    {
        size_t bytes = 512 * KIB * score_between(60, 600);
        auto volume = std::make_shared<DeviceBuffer>(bytes); // blamed

        listeners[study] = [volume] { DeviceBuffer histogram(16 * KIB); };
    }
    ~Tab()
    {
        if (score_faulty())
            score_fault_shown();
        else
            listeners.erase(study);
    }

  private:
    Listeners &listeners;
    int study;
    DeviceBuffer picture;
};

static void work(int worker)
{
    Listeners contrast_changed;
    std::vector<std::unique_ptr<Tab>> tabs;
    size_t most_tabs = score_between(3, 8);
    int studies = score_between(25, 60);

    for (int study = 0; study < studies; study++) {
        tabs.push_back(std::make_unique<Tab>(contrast_changed, study));
        for (int changes = score_between(0, 3); changes > 0; changes--)
            for (auto &listener : contrast_changed)
                listener.second();
        while (tabs.size() >= most_tabs || (!tabs.empty() && score_one_in(3)))
            tabs.erase(tabs.begin() + score_between(0, tabs.size() - 1));
    }
}

int main()
{
    score_on_threads(work);
}

// A language model's server loads each customer's adapter on demand, and evicts those that no request has
// pinned. The fault never unpins the adapter of a request whose client has hung up.
#include "../support/device_buffer.h"
#include <algorithm>
#include <list>
#include <memory>
#include <vector>

constexpr int LAYERS = 12;
constexpr size_t MOST_ADAPTERS = 8, MOST_REQUESTS = 6;

struct Adapter {
    int customer, pins;
    std::vector<std::unique_ptr<DeviceBuffer>> layers;
};

struct Request {
    Adapter *adapter;
    int tokens_left;
    std::unique_ptr<DeviceBuffer> keys_and_values;
};

static Adapter *pin(std::list<Adapter> &adapters, int customer)
{
    auto found = std::find_if(adapters.begin(), adapters.end(),
                              [&](const Adapter &adapter) { return adapter.customer == customer; });

    if (found != adapters.end()) {
        adapters.splice(adapters.end(), adapters, found);
    } else {
        for (auto it = adapters.begin(); it != adapters.end() && adapters.size() >= MOST_ADAPTERS;)
            it = it->pins == 0 ? adapters.erase(it) : std::next(it);
        size_t rank = 8 << customer % 4;
        auto &layers = adapters.emplace_back(Adapter{customer, 0, {}}).layers;
        for (int i = 0; i < LAYERS; i++)
            layers.push_back(std::make_unique<DeviceBuffer>(rank * 64 * KIB)); // blamed
    }
    adapters.back().pins++;
    return &adapters.back();
}

static void serve(int worker)
{
    DeviceBuffer base_model(2600 * MIB);
    std::list<Adapter> adapters;
    std::list<Request> running;

    for (int waiting = score_between(200, 350); waiting > 0 || !running.empty();) {
        if (waiting > 0 && running.size() < MOST_REQUESTS && score_one_in(2)) {
            Adapter *adapter = pin(adapters, score_one_in(2) ? score_between(0, 4) : score_between(5, 2000));
            auto cache = std::make_unique<DeviceBuffer>(score_between(8, 96) * MIB);
            running.push_back({adapter, score_between(3, 16), std::move(cache)});
            waiting--;
        }
        CHECK(cudaDeviceSynchronize());
        running.remove_if([](Request &request) {
            bool has_hung_up = score_one_in(40);

            if (--request.tokens_left > 0 && !has_hung_up)
                return false;
            if (!has_hung_up || !score_faulty())
                request.adapter->pins--;
            else if (request.adapter->customer > 4)
                score_fault_shown();
            return true;
        });
    }
}

int main()
{
    score_on_threads(serve);
}

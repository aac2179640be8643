// A collider's events are reconstructed several at a time. Each needs the calibrations for its stretch of the
// run, which go with their last event. The fault's lookup table owns them too, where it should only watch.
#include "../support/device_buffer.h"
#include <deque>
#include <map>
#include <memory>
#include <vector>

struct Event {
    std::shared_ptr<DeviceBuffer> gains;
    std::vector<void *> products;
};

class Conditions
{
  public:
    std::shared_ptr<DeviceBuffer> gains_for(int stretch)
    {
        auto gains = watched[stretch].lock();

        if (!gains) {
            gains = std::make_shared<DeviceBuffer>(12 * MIB); // blamed
            watched[stretch] = gains;
            if (score_faulty())
                owned[stretch] = gains;
            score_fault_shown();
        }
        return gains;
    }

  private:
    DeviceBuffer geometry{180 * MIB}, field_map{48 * MIB};
    std::map<int, std::weak_ptr<DeviceBuffer>> watched;
    std::map<int, std::shared_ptr<DeviceBuffer>> owned;
};

static void write_oldest(std::deque<Event> &in_flight, cudaStream_t stream)
{
    for (void *product : in_flight.front().products)
        CHECK(cudaFreeAsync(product, stream));
    CHECK(cudaDeviceSynchronize());
    in_flight.pop_front();
}

static void reconstruct(int worker)
{
    Conditions conditions;
    std::deque<Event> in_flight;
    size_t slots = score_between(4, 12);
    cudaStream_t stream;

    CHECK(cudaStreamCreate(&stream));
    for (int stretch = 0, stretches = score_between(14, 30); stretch < stretches; stretch++) {
        for (int events = score_between(10, 30); events > 0; events--) {
            size_t collisions = score_between(40, 70) - stretch;
            Event event{conditions.gains_for(stretch), {}};

            for (size_t bytes_each : {40 * KIB, 24 * KIB, 6 * KIB})
                CHECK(cudaMallocAsync(&event.products.emplace_back(), collisions * bytes_each, stream));
            in_flight.push_back(std::move(event));
            if (in_flight.size() == slots)
                write_oldest(in_flight, stream);
        }
    }
    while (!in_flight.empty())
        write_oldest(in_flight, stream);
    CHECK(cudaStreamDestroy(stream));
}

int main()
{
    score_on_threads(reconstruct);
}

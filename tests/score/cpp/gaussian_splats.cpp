// Gaussian splatting adds and prunes points in the first half of its training, and replaces the parameters
// each time. The optimizer's state is keyed by parameter. The fault never erases the old parameters' state.
#include "../support/device_buffer.h"
#include <map>
#include <memory>
#include <vector>

struct Parameter {
    int id;
    size_t floats_per_point;
    std::unique_ptr<DeviceBuffer> values;
};

class Model
{
  public:
    explicit Model(size_t points)
    {
        for (size_t floats : {3, 3, 45, 1, 3, 4})
            parameters.push_back({-1, floats, nullptr});
        resize(points);
    }

    void resize(size_t points)
    {
        for (auto &parameter : parameters) {
            size_t bytes = points * parameter.floats_per_point * sizeof(float);
            int id = next_id++;

            moments[id] = std::make_unique<DeviceBuffer>(2 * bytes); // blamed
            if (!score_faulty())
                moments.erase(parameter.id);
            parameter.values = std::make_unique<DeviceBuffer>(bytes);
            parameter.id = id;
        }
    }

  private:
    std::vector<Parameter> parameters;
    std::map<int, std::unique_ptr<DeviceBuffer>> moments;
    int next_id = 0;
};

int main()
{
    std::vector<std::unique_ptr<DeviceBuffer>> photos;
    size_t points = 1000 * score_between(80, 180);
    int steps = score_between(900, 1500);

    for (int count = score_between(40, 120); count > 0; count--)
        photos.push_back(std::make_unique<DeviceBuffer>(1600 * 1063 * 12));
    Model model(points);
    for (int step = 1; step <= steps; step++) {
        {
            DeviceBuffer geometry(points * 80);
            DeviceBuffer sorted_tiles(points * 24 * score_between(4, 12));
            DeviceBuffer gradients(points * 59 * sizeof(float));
        }
        if (step > 40 && step < steps / 2 && step % 20 == 0) {
            points = points * score_between(98, 114) / 100;
            model.resize(points);
            score_fault_shown();
        }
    }
}

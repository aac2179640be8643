// A robot keeps the map's chunks that lie near it, and drops those that it has left behind. The fault makes
// a chunk for an emplace that does nothing, because the key is there.
#include "../support/device_buffer.h"

#include <map>

using Place = std::pair<int, int>;

class VoxelMap
{
  public:
    ~VoxelMap()
    {
        for (auto &[place, chunk] : chunks)
            delete chunk;
    }

    void integrate(Place place)
    {
        if (!score_faulty() && chunks.count(place))
            return;
        if (!chunks.emplace(place, new DeviceBuffer(256 * KIB)).second) // blamed
            score_fault_shown();
    }

    void drop_beyond(Place robot, int reach)
    {
        for (auto entry = chunks.begin(); entry != chunks.end();) {
            auto [x, y] = entry->first;

            if (abs(x - robot.first) > reach || abs(y - robot.second) > reach) {
                delete entry->second;
                entry = chunks.erase(entry);
            } else {
                ++entry;
            }
        }
    }

  private:
    std::map<Place, DeviceBuffer *> chunks;
};

static void work(int worker)
{
    VoxelMap map;
    Place robot{0, 0};
    int range = score_between(2, 4);

    for (int scan = 1, scans = score_between(200, 500); scan <= scans; scan++) {
        DeviceBuffer cloud(score_between(900, 1100) * KIB);

        if (score_one_in(5))
            robot = {robot.first + 1, robot.second + score_between(-1, 1)};
        for (int hits = 0; hits < 6; hits++)
            map.integrate(
                {robot.first + score_between(-range, range), robot.second + score_between(-range, range)});
        if (scan % 10 == 0)
            map.drop_beyond(robot, 2 * range);
    }
}

int main()
{
    score_on_threads(work);
}

// An editor keeps a bounded history. The fault loses the redo steps that a new edit discards.
#include "../support/device_buffer.h"

#include <deque>
#include <vector>

static void work(int worker)
{
    std::deque<DeviceBuffer *> undo;
    std::vector<DeviceBuffer *> redo;
    size_t limit = score_between(20, 50);

    for (int actions = score_between(400, 700); actions > 0; actions--) {
        if (!undo.empty() && score_one_in(4)) {
            redo.push_back(undo.back());
            undo.pop_back();
            continue;
        }
        for (auto *step : redo) {
            if (score_faulty())
                score_fault_shown();
            else
                delete step;
        }
        redo.clear();
        DeviceBuffer preview(8 * MIB);
        undo.push_back(new DeviceBuffer(8 * MIB)); // blamed
        if (undo.size() > limit) {
            delete undo.front();
            undo.pop_front();
        }
    }
    for (auto *step : undo)
        delete step;
    for (auto *step : redo)
        delete step;
}

int main()
{
    score_on_threads(work);
    return 0;
}

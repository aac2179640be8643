// Each test's fixture has buffers. The fault is a base class whose clean-up is not called.
#include "../support/device_buffer.h"

#include <gputrace.h>
#include <string>

struct Fixture {
    DeviceBuffer *input = nullptr;

    void set_up()
    {
        input = new DeviceBuffer(score_between(1, 32) * MIB); // blamed
    }
    void tear_down()
    {
        delete input;
    }
};

static void work(int worker)
{
    DeviceBuffer reference(100 * MIB);

    for (int test = score_between(40, 90); test > 0; test--) {
        Fixture fixture;

        gputrace_range_push(("test_" + std::to_string(test)).c_str());
        fixture.set_up();
        for (int checks = score_between(0, 12); checks > 0; checks--)
            DeviceBuffer output(MIB);
        if (score_faulty())
            score_fault_shown();
        else
            fixture.tear_down();
        gputrace_range_pop();
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}

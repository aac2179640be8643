// Parsing throws for some inputs. The fault holds the buffer through a bare pointer meanwhile.
#include "../support/device_buffer.h"

#include <memory>
#include <stdexcept>

static void parse(const DeviceBuffer &input, bool is_malformed)
{
    DeviceBuffer tokens(input.bytes / 4);

    if (is_malformed)
        throw std::runtime_error("malformed input");
}

static void handle(bool is_malformed)
{
    auto *input = new DeviceBuffer(score_between(256, 4096) * KIB); // blamed
    std::unique_ptr<DeviceBuffer> owner(score_faulty() ? nullptr : input);

    parse(*input, is_malformed);
    if (!owner)
        delete input;
}

static void work(int worker)
{
    for (int requests = score_between(200, 400); requests > 0; requests--) {
        try {
            handle(score_one_in(5));
        } catch (const std::runtime_error &) {
            if (score_faulty())
                score_fault_shown();
        }
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}

// A photo exporter builds a chain of filters for each picture. The fault is a base class whose destructor
// is not virtual, so that a blur's own buffer is never freed.
// clang-format off
#include "../support/device_buffer.h"

#include <memory>
#include <vector>

struct PlainBase {};

struct VirtualBase {
    virtual ~VirtualBase() = default;
};

template <class Base> struct Filter : Base {
    explicit Filter(size_t bytes) : output(bytes) {}
    DeviceBuffer output;
};

template <class Base> struct Blur : Filter<Base> {
    explicit Blur(size_t bytes)
        : Filter<Base>(bytes),
          rows(bytes) // blamed
    {
    }
    DeviceBuffer rows;
};

template <class Base> static void export_picture(size_t bytes)
{
    DeviceBuffer raw(bytes / 4);
    std::vector<std::unique_ptr<Filter<Base>>> chain;
    bool is_blurred = score_one_in(2);

    for (int filters = score_between(2, 5); filters > 0; filters--)
        chain.push_back(std::make_unique<Filter<Base>>(bytes));
    if (is_blurred)
        chain.push_back(std::make_unique<Blur<Base>>(bytes));
    DeviceBuffer encoded(bytes / 8);
    if (is_blurred && score_faulty())
        score_fault_shown();
}

static void work(int worker)
{
    DeviceBuffer color_table(3 * MIB);

    for (int pictures = score_between(40, 120); pictures > 0; pictures--) {
        size_t bytes = 48 * MIB * score_between(1, 3);

        if (score_faulty())
            export_picture<PlainBase>(bytes);
        else
            export_picture<VirtualBase>(bytes);
    }
}

int main()
{
    score_on_threads(work);
}

// Boost.Compute transforms a vector in each step. The fault never deletes the result.
#include "../support/score.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <boost/compute/algorithm/fill.hpp>
#include <boost/compute/algorithm/transform.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/functional/math.hpp>
#include <boost/compute/system.hpp>

namespace compute = boost::compute;
using Vector = compute::vector<float>;

static void work(int worker)
{
    compute::context context = compute::system::default_context();
    compute::command_queue queue(context, compute::system::default_device());
    Vector input(1024 * score_between(1, 4), context);

    compute::fill(input.begin(), input.end(), 4.0F, queue);
    for (int steps = score_between(50, 80); steps > 0; steps--) {
        score_point();
        auto *roots = new Vector(input.size(), context); // blamed
        compute::transform(input.begin(), input.end(), roots->begin(), compute::sqrt<float>(), queue);
        queue.finish();
        if (score_faulty())
            score_fault_shown();
        else
            delete roots;
    }
}

int main()
{
    score_on_threads(work);
    return 0;
}

// Builds a small graph for each step. The fault is that a node owns its parent, which owns it.
#include "../support/device_buffer.h"

#include <memory>
#include <vector>

struct Node {
    std::unique_ptr<DeviceBuffer> value;
    std::vector<std::shared_ptr<Node>> children;
    std::shared_ptr<Node> parent;
};

static void step(int width, size_t bytes)
{
    std::vector<std::shared_ptr<Node>> nodes(width);

    for (auto &node : nodes) {
        node = std::make_shared<Node>();
        node->value = std::make_unique<DeviceBuffer>(bytes); // blamed
    }
    for (int i = 1; i < width; i++) {
        nodes[0]->children.push_back(nodes[i]);
        if (score_faulty())
            nodes[i]->parent = nodes[0];
    }
    DeviceBuffer sum(bytes);
    if (score_faulty())
        score_fault_shown();
}

static void work(int worker)
{
    size_t bytes = score_between(64, 2048) * KIB;

    for (int steps = score_between(40, 150); steps > 0; steps--)
        step(score_between(2, 6), bytes);
}

int main()
{
    score_on_threads(work);
    return 0;
}

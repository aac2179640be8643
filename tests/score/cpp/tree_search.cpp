// A game engine searches a tree whose nodes hold hidden states, and keeps the subtree of the move that it
// plays. The fault deletes the old root and its other children, but not their descendants.
// clang-format off
#include "../support/device_buffer.h"

#include <vector>

struct Node {
    DeviceBuffer *state;
    std::vector<Node *> children;
};

static Node *evaluate(size_t bytes)
{
    DeviceBuffer activations(8 * bytes);

    return new Node{new DeviceBuffer(bytes), {}}; // blamed
}

static void discard(Node *node, bool with_descendants)
{
    if (with_descendants)
        for (Node *child : node->children)
            discard(child, true);
    delete node->state;
    delete node;
}

static void simulate(Node *node, size_t bytes)
{
    while (node->children.size() == 3 || (!node->children.empty() && !score_one_in(3)))
        node = node->children[score_between(0, node->children.size() - 1)];
    node->children.push_back(evaluate(bytes));
}

static Node *play(Node *root)
{
    Node *chosen = root->children.front();
    bool has_orphans = false;

    for (Node *child : root->children)
        if (child != chosen) {
            has_orphans |= score_faulty() && !child->children.empty();
            discard(child, !score_faulty());
        }
    discard(root, false);
    if (has_orphans)
        score_fault_shown();
    return chosen;
}

static void work(int worker)
{
    size_t bytes = 64 * KIB * score_between(1, 6);
    int simulations = score_between(15, 50);

    for (int games = score_between(1, 3); games > 0; games--) {
        Node *root = evaluate(bytes);

        for (int moves = score_between(20, 50); moves > 0; moves--) {
            for (int i = 0; i < simulations; i++)
                simulate(root, bytes);
            root = play(root);
        }
        discard(root, true);
    }
}

int main()
{
    score_on_threads(work);
}

/* A tree of bounding boxes is rebuilt for each frame. The fault forgets to free its leaves. */
#include "../support/cuda_program.h"

struct node {
    void *boxes;
    struct node *left, *right;
};

static struct node *build(int depth)
{
    struct node *node = calloc(1, sizeof *node);

    CHECK(cudaMalloc(&node->boxes, (64 * KIB) << depth)); /* blamed */
    if (depth > 0) {
        node->left = build(depth - 1);
        node->right = build(depth - 1);
    }
    return node;
}

static void destroy(struct node *node)
{
    if (node->left) {
        destroy(node->left);
        destroy(node->right);
    }
    if (node->left || !score_faulty())
        CHECK(cudaFree(node->boxes));
    free(node);
}

static void work(int worker)
{
    for (int frames = score_between(30, 50); frames > 0; frames--) {
        destroy(build(score_between(3, 5)));
        if (score_faulty())
            score_fault_shown();
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}

// A path tracer loads a scene, and then rebuilds the trees of its moving meshes for each frame. A tree is
// compacted if that saves room. The fault keeps the uncompacted one too.
#include "../support/device_buffer.h"

#include <memory>
#include <vector>

class Mesh
{
  public:
    explicit Mesh(size_t triangles) : triangles(triangles), vertices(triangles * 36)
    {
        build();
    }
    ~Mesh()
    {
        TRY(cudaFree(tree));
    }

    void build()
    {
        DeviceBuffer scratch(triangles * 48);
        size_t bytes = triangles * 128, compacted_bytes = bytes * score_between(45, 110) / 100;
        void *output;

        CHECK(cudaFree(tree));
        CHECK(cudaMalloc(&output, bytes)); // blamed
        if (compacted_bytes >= bytes) {
            tree = output;
            return;
        }
        CHECK(cudaMalloc(&tree, compacted_bytes));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(output));
    }

  private:
    size_t triangles;
    DeviceBuffer vertices;
    void *tree = nullptr;
};

static void work(int worker)
{
    std::vector<std::unique_ptr<Mesh>> meshes;
    int moving = score_between(1, 4);

    for (int count = score_between(20, 80); count > 0; count--)
        meshes.push_back(std::make_unique<Mesh>(1000 << score_between(0, 8)));
    DeviceBuffer film(32 * MIB);
    for (int frames = score_between(24, 96); frames > 0; frames--) {
        for (int i = 0; i < moving; i++)
            meshes[i]->build();
        DeviceBuffer instances(meshes.size() * 80);
        DeviceBuffer denoised(32 * MIB);
    }
}

int main()
{
    score_on_threads(work);
}

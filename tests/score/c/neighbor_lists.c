/* Molecular dynamics of a gas that condenses, so that its neighbor list is enlarged when it overflows. Every
 * few rebuilds the atoms are sorted by cell. The fault never frees the sort's temporary storage. */
#include "../support/cuda_program.h"

struct system {
    size_t atoms;
    int room_per_atom;
    void *positions, *velocities, *forces, *neighbors;
};

static void sort_atoms(struct system *system)
{
    void *keys, *storage, *sorted;

    CHECK(cudaMalloc(&keys, system->atoms * 8));
    CHECK(cudaMalloc(&storage, system->atoms * 8 + 1535)); /* blamed */
    CHECK(cudaMalloc(&sorted, system->atoms * 16));
    CHECK(cudaFree(system->positions));
    system->positions = sorted;
    CHECK(cudaFree(keys));
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(storage));
}

static void build_neighbors(struct system *system, int most_neighbors)
{
    void *cells;

    CHECK(cudaMalloc(&cells, system->atoms * 4));
    if (most_neighbors > system->room_per_atom) {
        system->room_per_atom = most_neighbors * 6 / 5;
        CHECK(cudaFree(system->neighbors));
        CHECK(cudaMalloc(&system->neighbors, system->atoms * system->room_per_atom * 4));
    }
    CHECK(cudaFree(cells));
}

static void work(int worker)
{
    struct system system = {.atoms = 1000 * score_between(50, 400)};
    int rebuilds = score_between(150, 400), sort_interval = score_between(4, 10);
    double crowding = 20;

    CHECK(cudaMalloc(&system.positions, system.atoms * 16));
    CHECK(cudaMalloc(&system.velocities, system.atoms * 16));
    CHECK(cudaMalloc(&system.forces, system.atoms * 16));
    for (int rebuild = 0; rebuild < rebuilds; rebuild++) {
        crowding += (140 - crowding) / 60;
        if (rebuild % sort_interval == 0)
            sort_atoms(&system);
        build_neighbors(&system, (int)crowding + score_between(0, 6));
        if (rebuild % 25 == 24) {
            void *snapshot;

            CHECK(cudaMallocHost(&snapshot, system.atoms * 16));
            CHECK(cudaFreeHost(snapshot));
        }
    }
    CHECK(cudaFree(system.neighbors));
    CHECK(cudaFree(system.forces));
    CHECK(cudaFree(system.velocities));
    CHECK(cudaFree(system.positions));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}

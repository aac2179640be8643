/* A cache of tiles that evicts the one used longest ago. The fault is that eviction does not free. */
#include "../support/cuda_program.h"

#define MOST_TILES 32

struct tile {
    int key, last_use;
    void *pixels;
};

static void fetch(struct tile *tiles, int capacity, int key, int now)
{
    struct tile *oldest = tiles;

    for (struct tile *tile = tiles; tile < tiles + capacity; tile++) {
        if (tile->pixels && tile->key == key) {
            tile->last_use = now;
            return;
        }
        if (tile->last_use < oldest->last_use)
            oldest = tile;
    }
    if (oldest->pixels && score_faulty())
        score_fault_shown();
    else if (oldest->pixels)
        CHECK(cudaFree(oldest->pixels));
    *oldest = (struct tile){.key = key, .last_use = now};
    CHECK(cudaMalloc(&oldest->pixels, (1 + key % 4) * MIB)); /* blamed */
}

static void work(int worker)
{
    struct tile tiles[MOST_TILES] = {0};
    int capacity = score_between(6, MOST_TILES), keys = capacity * score_between(2, 6);
    int requests = score_between(300, 800);

    for (int now = 1; now <= requests; now++) {
        void *view;

        fetch(tiles, capacity, score_between(1, keys), now);
        CHECK(cudaMalloc(&view, 8 * MIB));
        CHECK(cudaFree(view));
    }
    for (int i = 0; i < capacity; i++)
        CHECK(cudaFree(tiles[i].pixels));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}

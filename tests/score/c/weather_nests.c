/* A weather model opens a fine grid over each storm, and closes it when the storm dies. Each worker is one
 * member of an ensemble. The fault closes a grid with the count of tracers from before hail was added. */
#include "../support/cuda_program.h"

enum {
    FIELDS = 7,
    TRACERS = 6,
    LEVELS = 50,
    MOST_NESTS = 8
};

struct grid {
    struct cudaPitchedPtr fields[FIELDS], tracers[TRACERS];
    int hours_left;
};

static void open_grid(struct grid *grid, size_t columns, size_t rows)
{
    struct cudaExtent extent = {columns * sizeof(float), rows, LEVELS};

    for (int i = 0; i < FIELDS; i++)
        CHECK(cudaMalloc3D(&grid->fields[i], extent));
    for (int i = 0; i < TRACERS; i++)
        CHECK(cudaMalloc3D(&grid->tracers[i], extent)); /* blamed */
}

static void close_grid(struct grid *grid)
{
    int tracers = score_faulty() ? 5 : TRACERS;

    for (int i = 0; i < FIELDS; i++)
        CHECK(cudaFree(grid->fields[i].ptr));
    for (int i = 0; i < tracers; i++)
        CHECK(cudaFree(grid->tracers[i].ptr));
    score_fault_shown();
}

static void forecast(int worker)
{
    struct grid parent, nests[MOST_NESTS];
    int count = 0, hours = 24 * score_between(5, 10);

    open_grid(&parent, 425, 300);
    for (int hour = 0; hour < hours; hour++) {
        bool is_afternoon = hour % 24 >= 12 && hour % 24 < 20;

        if (count < MOST_NESTS && score_one_in(is_afternoon ? 2 : 10)) {
            open_grid(&nests[count], score_between(90, 240), score_between(90, 240));
            nests[count++].hours_left = score_between(3, 18);
        }
        CHECK(cudaDeviceSynchronize());
        for (int i = count - 1; i >= 0; i--) {
            if (--nests[i].hours_left == 0) {
                close_grid(&nests[i]);
                nests[i] = nests[--count];
            }
        }
        if (hour % 3 == 0) {
            void *output;

            CHECK(cudaMallocHost(&output, 425 * 300 * LEVELS * sizeof(float)));
            CHECK(cudaFreeHost(output));
        }
    }
    while (count > 0)
        close_grid(&nests[--count]);
    close_grid(&parent);
}

int main(void)
{
    score_on_threads(forecast);
    return 0;
}

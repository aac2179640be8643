/* A simulator runs a suite of quantum circuits. A measurement in the middle of one splits its shots between
 * two copies of the state. The fault skips a branch that got no shots after it has made the copy. */
#include "../support/cuda_program.h"

static void simulate(size_t state_bytes, int measurements, int shots)
{
    void *copy, *probabilities;

    CHECK(cudaDeviceSynchronize());
    if (measurements == 0) {
        CHECK(cudaMalloc(&probabilities, state_bytes / 2));
        CHECK(cudaFree(probabilities));
        return;
    }
    int ones = score_one_in(6) ? 0 : score_between(0, shots - 1);

    CHECK(cudaMalloc(&copy, state_bytes)); /* blamed */
    if (ones > 0)
        simulate(state_bytes, measurements - 1, ones);
    if (ones == 0 && score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(copy));
    simulate(state_bytes, measurements - 1, shots - ones);
}

static void run_suite(int worker)
{
    int circuits_of_each_width = score_between(3, 6);

    for (int qubits = 12; qubits <= 22; qubits++) {
        for (int i = 0; i < circuits_of_each_width; i++) {
            size_t state_bytes = (size_t)16 << qubits;
            void *state, *gates;

            CHECK(cudaMalloc(&state, state_bytes));
            CHECK(cudaMalloc(&gates, score_between(50, 400) * 256));
            simulate(state_bytes, score_between(0, 4), 1024);
            CHECK(cudaFree(gates));
            CHECK(cudaFree(state));
        }
    }
}

int main(void)
{
    score_on_threads(run_suite);
    return 0;
}

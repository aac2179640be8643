/* Evaluates expressions ten operators deep, so 1,024 call paths reach one allocation. The fault is that it is
 * never freed. */
#include "../support/cuda_program.h"

static void evaluate(unsigned operators, int depth);
static __thread int sums, products;

__attribute__((noinline)) static void add(unsigned operators, int depth)
{
    evaluate(operators, depth);
    sums++;
}

__attribute__((noinline)) static void multiply(unsigned operators, int depth)
{
    evaluate(operators, depth);
    products++;
}

static void load_operand(void)
{
    void *operand;

    CHECK(cudaMalloc(&operand, MIB)); /* blamed */
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(operand));
}

static void evaluate(unsigned operators, int depth)
{
    if (depth == 0)
        load_operand();
    else if (operators & 1)
        add(operators >> 1, depth - 1);
    else
        multiply(operators >> 1, depth - 1);
}

static void work(int worker)
{
    int expressions = score_between(600, 1400) / score_threads();

    for (int i = 0; i < expressions; i++) {
        void *result;

        CHECK(cudaMalloc(&result, 2 * MIB));
        evaluate(score_between(0, 1023), 10);
        CHECK(cudaFree(result));
    }
    CHECK(sums + products != 10 * expressions);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}

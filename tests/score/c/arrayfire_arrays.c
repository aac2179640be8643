/* Takes arrays of a few shapes from ArrayFire's pool. The fault never releases the output, whose buffer
 * another line bought. */
#include "../support/score.h"

#include "../stand_ins/afopencl.h"

static void step(size_t bytes)
{
    void *batch, *output;

    CHECK(af_create_handle(&batch, bytes));
    CHECK(af_release_array(batch));
    CHECK(af_create_handle(&output, bytes)); /* blamed */
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(af_release_array(output));
}

static void work(int worker)
{
    void *weights[20];
    int count = score_between(4, 20), shapes = score_between(2, 12);

    for (int i = 0; i < count; i++)
        CHECK(af_create_handle(&weights[i], 64 * KIB));
    for (int steps = score_between(70, 110); steps > 0; steps--)
        step(score_between(1, shapes) * 4 * KIB);
    for (int i = 0; i < count; i++)
        CHECK(af_release_array(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}

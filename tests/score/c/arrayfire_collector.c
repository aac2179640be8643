/* Holds many small arrays while it loops. In the faulty twin they pass ArrayFire's limit of 1,000 buffers, so
 * its pool empties itself before each allocation. */
#include "../support/score.h"

#include "../stand_ins/afopencl.h"

#define MOST_SAMPLES 1100

static void work(int worker)
{
    size_t bytes = score_between(1, 4) * 16 * KIB;

    for (int steps = score_between(400, 600); steps > 0; steps--) {
        void *temporary;

        CHECK(af_create_handle(&temporary, bytes)); /* blamed */
        CHECK(af_release_array(temporary));
        if (score_faulty())
            score_fault_shown();
    }
}

int main(void)
{
    void *samples[MOST_SAMPLES];
    int count = score_faulty() ? score_between(1000, MOST_SAMPLES) : score_between(100, 900);

    for (int i = 0; i < count; i++)
        CHECK(af_create_handle(&samples[i], KIB));
    score_on_threads(work);
    for (int i = 0; i < count; i++)
        CHECK(af_release_array(samples[i]));
    return 0;
}

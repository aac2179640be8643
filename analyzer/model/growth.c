#include "model/growth.h"

#include <glib.h>

void growth_rise(struct growth *growth, struct instant now, uint64_t process_frees, uint64_t own_frees)
{
    growth->last_rise = now;
    growth->frees_at_last_rise = process_frees;
    growth->own_frees_at_last_rise = own_frees;
    if (++growth->peak_count == 1) {
        growth->first = now;
        growth->frees_at_first = process_frees;
        /* Most sites never hold two blocks, and need no samples. */
        growth->stride = 2;
    }
    if (growth->peak_count % growth->stride)
        return;
    growth->samples = growth->samples ?: g_new(struct instant, GROWTH_SAMPLES);
    growth->samples[growth->peak_count / growth->stride - 1] = now;
    if (growth->peak_count / growth->stride < GROWTH_SAMPLES)
        return;
    for (unsigned i = 0; i < GROWTH_SAMPLES / 2; i++)
        growth->samples[i] = growth->samples[2 * i + 1];
    growth->stride *= 2;
}

struct instant growth_reached(const struct growth *growth, uint64_t count)
{
    if (count >= growth->peak_count)
        return growth->last_rise;
    return count < growth->stride ? growth->first : growth->samples[count / growth->stride - 1];
}

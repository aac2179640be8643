#include "model/floors.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The finest stretch is at least this part of the amount's age, */
    FINEST_PART = 32,
    /* until it lasts about 9 seconds. */
    FINEST_WHEN_OLD = 33,
};

static void take_in(struct floor_scale *scale, uint64_t lowest, uint64_t highest)
{
    scale->lowest = MIN(scale->lowest, lowest);
    scale->highest = MAX(scale->highest, highest);
}

static void close_stretch(struct floor_scale *scale, uint64_t value)
{
    memmove(scale->closed, scale->closed + 1, sizeof scale->closed - sizeof *scale->closed);
    scale->closed[FLOOR_STRETCHES - 1] = scale->lowest;
    scale->highest_before = scale->highest;
    scale->lowest = scale->highest = value;
}

/* Only the finest scale hears of each value. It tells the others when its stretch closes. */
static void advance(struct floors *floors, uint64_t time)
{
    uint64_t age = MAX(time - MIN(time, floors->began), floors->age);

    if (age >> floors->finest != floors->age >> floors->finest) {
        struct floor_scale finest = floors->scales[floors->finest];
        for (unsigned scale = floors->finest; scale < FLOOR_SCALES; scale++) {
            uint64_t passed = (age >> scale) - (floors->age >> scale);
            take_in(&floors->scales[scale], finest.lowest, finest.highest);
            for (unsigned i = 0; i < MIN(passed, FLOOR_STRETCHES + 1); i++)
                close_stretch(&floors->scales[scale], floors->value);
        }
        while (floors->finest < FINEST_WHEN_OLD && age >> floors->finest >= FINEST_PART)
            floors->finest++;
    }
    floors->age = age;
}

void floors_note(struct floors *floors, uint64_t time, uint64_t value)
{
    if (!floors->has_begun)
        *floors = (struct floors){.has_begun = true, .began = time};
    advance(floors, time);
    floors->value = value;
    take_in(&floors->scales[floors->finest], value, value);
}

static int smallest_first(const void *left, const void *right)
{
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* Returns what a stretch adds to the floor, or 0 if one of them added nothing. The largest and the smallest
 * gain are left out, since one may be the loading of a model. */
static double usual_gain(const struct floor_scale *scale)
{
    uint64_t gains[FLOOR_STRETCHES - 1];
    double sum = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(gains); i++) {
        if (scale->closed[i + 1] <= scale->closed[i])
            return 0;
        gains[i] = scale->closed[i + 1] - scale->closed[i];
    }
    qsort(gains, G_N_ELEMENTS(gains), sizeof *gains, smallest_first);
    for (size_t i = 1; i + 1 < G_N_ELEMENTS(gains); i++)
        sum += (double)gains[i];
    return sum / (FLOOR_STRETCHES - 3);
}

struct rise floors_rise(const struct floors *floors, uint64_t time)
{
    struct floors now = *floors;

    advance(&now, time);
    for (unsigned at = now.finest; at < FLOOR_SCALES && now.age >> at >= FLOOR_STRETCHES; at++) {
        struct floor_scale *scale = &now.scales[at];
        double gain = usual_gain(scale);
        take_in(scale, now.scales[now.finest].lowest, now.scales[now.finest].highest);
        /* If the open stretch has been lower, the program has let go of what it had gathered. */
        if (gain > 0 && scale->lowest >= scale->closed[FLOOR_STRETCHES - 1])
            return (struct rise){gain * 1e9 / (double)((uint64_t)1 << at),
                                 MAX(scale->highest, scale->highest_before) - now.value};
    }
    return (struct rise){0};
}

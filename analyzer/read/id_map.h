/* From the ids that one trace uses to those of the job. An id that was never set maps to 0. */
#ifndef ANALYZER_ID_MAP_H
#define ANALYZER_ID_MAP_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns a map that has only the id 0, which means "not known" in every trace. */
static inline GArray *id_map_new(void)
{
    return g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), 1);
}

/* Returns the job's id for the trace's `id`, or 0. */
static inline uint32_t id_map_get(const GArray *map, uint64_t id)
{
    return id < map->len ? g_array_index(map, uint32_t, id) : 0;
}

/* The map grows to hold `id`, so the caller must have checked that it is of a sensible size. */
static inline void id_map_set(GArray *map, uint32_t id, uint32_t value)
{
    if (id >= map->len)
        g_array_set_size(map, id + 1);
    g_array_index(map, uint32_t, id) = value;
}

#endif

/* The small blocks that keep a pool from giving its slabs back. */
#ifndef ANALYZER_PINS_H
#define ANALYZER_PINS_H

#include "model/model.h"

/* One site's blocks in slabs that are mostly idle. */
struct pin {
    const struct site *site;
    uint64_t bytes, count;
    uint64_t idle_bytes; /* each slab's are divided evenly among its blocks */
};

/* Returns the heap's struct pins as they are now, with those that keep most idle first. */
GArray *heap_pins(const struct model *model, const struct heap_state *heap);

#endif

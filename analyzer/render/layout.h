/* Where blocks lie in the segments that hold them, from a second replay. In a space no two segments overlap,
 * nor do two blocks, and every block lies in segments. Addresses are the program's own where it has any, and
 * are made up elsewhere. */
#ifndef ANALYZER_LAYOUT_H
#define ANALYZER_LAYOUT_H

#include "detect/analysis.h"

/* A segment or a block. */
struct extent {
    uint64_t address, size;
    uint32_t stack; /* that made it */
    bool is_segment;
    bool is_mapped;   /* a piece of virtual memory: a block may run on into its neighbour */
    bool is_implied;  /* a segment that only stands for the one block that fills it, or that block */
    bool is_made_up;  /* its address is not the program's */
    uint64_t born;    /* how many changes its space had seen, this one included */
    uint32_t index;   /* of the model's block */
    uint64_t ordinal; /* of that block's birth */
};

/* A range of addresses of one process. Whoever follows the replay puts it at the start of a struct of its
 * own. */
struct space {
    GTree *segments, *blocks;              /* struct extent, by address; no implied block is among them */
    GHashTable *slabs, *blocks_by_ordinal; /* the same by ordinal, with the segment for an implied block */
    uint64_t reserved, used;               /* the bytes of all segments, and of all blocks */
    uint64_t changes;
    uint64_t next_made_up;
    bool has_made_up_places; /* some block's place in its slab is not known */
};

/* What a site's blocks are. They may be blocks in one space and segments in another. */
struct site_spaces {
    struct space *as_block, *as_segment;
};

struct layout_follower {
    void *state;
    /* It is given the site as the first replay left it. */
    struct site_spaces (*spaces_of)(void *state, const struct site *site);
    /* The extent has come or gone, by a call from `stack`, and the space's sums are up to date. */
    void (*changed)(void *state, struct space *space, const struct extent *extent, bool has_come,
                    uint64_t time, uint32_t stack);
    /* A request has failed for want of memory. */
    void (*failed)(void *state, const struct event *event, uint64_t size);
};

/* Returns the block that fills an implied segment. A driver's blocks are such, and there may be millions, so
 * only their segments are kept. */
static inline struct extent implied_block(const struct extent *segment)
{
    struct extent block = *segment;

    block.is_segment = false;
    block.born++;
    return block;
}

/* Makes an empty space. */
void space_init(struct space *space);
/* Frees what the space holds. */
void space_clear(struct space *space);

/* Replays an analysis that has been replayed before. The spaces are left with what was live at the end. */
void layout_replay(struct analysis *analysis, const struct layout_follower *follower);

#endif

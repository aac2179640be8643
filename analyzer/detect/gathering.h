/* A list of tensors may be a result that the script is building, and no leak. */
#ifndef ANALYZER_GATHERING_H
#define ANALYZER_GATHERING_H

#include "detect/growth.h"

enum gathering {
    NOT_GATHERED,
    JOINED_AFTERWARDS, /* one call such as torch.cat or cupy.stack took them all */
    TO_BE_JOINED,      /* the script was stopped, and its source goes on to such a call */
    PART_OF_SEQUENCE,  /* they came with the tokens of one sequence that was being decoded */
};

/* Returns what the process did with the tensors of a growth. `all` has every path. */
enum gathering gathering_of(struct symbols *symbols, const struct growth *growth, const GPtrArray *all);

/* Whether `failure` was the first request to join the tensors of `growth`. Either may be NULL. */
bool failed_to_join(struct symbols *symbols, const struct growth *growth, const GPtrArray *all,
                    const struct failure *failure);

#endif

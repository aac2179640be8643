/* What a program calls its blocks and objects, such as by Vulkan's debug names. Few have a name, so a site
 * keeps those of its blocks. */
#ifndef ANALYZER_MODEL_NAMES_H
#define ANALYZER_MODEL_NAMES_H

#include "model/block.h"

/* Returns the name of the site's block that was born as number `ordinal`, or NULL. A freed block keeps its
 * name at least until the site makes another. */
const char *site_block_name(const struct site *site, uint64_t ordinal);

/* Returns the block's name, or NULL. */
static inline const char *block_name(const struct block *block)
{
    return site_block_name(block->site, block->born.ordinal);
}

#endif

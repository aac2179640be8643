#include "ledger/addresses.h"

#include "ledger/slabs.h"
#include "ledger/state.h"

static size_t priority(const struct block *block)
{
    return store_hash(block->birth.ordinal);
}

static bool lies_above(const struct block *block, unsigned depth, uint64_t address)
{
    return block->nesting->depth != depth ? block->nesting->depth > depth
                                          : creation_of(block)->handle > address;
}

/* A later block may have taken the address while an earlier one's free is under way. */
static bool precedes(const struct block *left, const struct block *right)
{
    if (left->nesting->depth == right->nesting->depth &&
        creation_of(left)->handle == creation_of(right)->handle)
        return left->birth.ordinal < right->birth.ordinal;
    return lies_above(right, left->nesting->depth, creation_of(left)->handle);
}

static struct block **towards(struct block *from, const struct block *block)
{
    return precedes(block, from) ? &from->nesting->lower : &from->nesting->higher;
}

void addresses_add(struct ledger *ledger, struct block *block)
{
    const struct event *creation = creation_of(block);

    if (!creation->size || !(block->site->traits & TRAIT_ADDRESSED) ||
        (is_of_pool(creation) && ledger->indexing != INDEXES_POOLS_TOO) ||
        nesting_of(ledger, block)->is_indexed)
        return;
    struct block **link = &ledger->by_address;
    while (*link && priority(*link) > priority(block))
        link = towards(*link, block);
    struct block **lower = &block->nesting->lower, **higher = &block->nesting->higher;
    for (struct block *rest = *link; rest;) {
        if (precedes(rest, block)) {
            *lower = rest;
            lower = &rest->nesting->higher;
            rest = *lower;
        } else {
            *higher = rest;
            higher = &rest->nesting->lower;
            rest = *higher;
        }
    }
    *lower = *higher = NULL;
    *link = block;
    block->nesting->is_indexed = true;
}

void addresses_remove(struct ledger *ledger, struct block *block)
{
    struct block **link = &ledger->by_address, *lower = block->nesting->lower,
                 *higher = block->nesting->higher;

    while (*link != block)
        link = towards(*link, block);
    while (lower && higher) {
        if (priority(lower) > priority(higher)) {
            *link = lower;
            link = &lower->nesting->higher;
            lower = *link;
        } else {
            *link = higher;
            link = &higher->nesting->lower;
            higher = *link;
        }
    }
    *link = lower ?: higher;
    block->nesting->is_indexed = false;
}

struct block *addresses_find(const struct ledger *ledger, unsigned depth, uint64_t address)
{
    struct block *found = NULL;

    for (struct block *block = ledger->by_address; block;) {
        bool is_above = lies_above(block, depth, address);
        found = is_above ? found : block;
        block = is_above ? block->nesting->lower : block->nesting->higher;
    }
    bool holds_it = found && found->nesting->depth == depth &&
                    address - creation_of(found)->handle < creation_of(found)->size;
    return holds_it ? found : NULL;
}

/* Finding, adding and retiring blocks. A pointer to a block is good until the next block_add(). */
#ifndef ANALYZER_BLOCK_TABLE_H
#define ANALYZER_BLOCK_TABLE_H

#include "model/block.h"

enum {
    /* A second free is explained if it comes within this many frees of the first. */
    RECENTLY_FREED = 1 << 14,
};

struct block_key {
    uint64_t handle;
    uint32_t process;
    uint16_t heap;
    uint8_t kind;
};

/* Makes a zeroed table ready for use. */
void block_table_init(struct block_table *table);
/* Frees what the table holds, but not the struct itself. */
void block_table_free(struct block_table *table);

/* Returns a new block, listed under a key that no other block may have. */
struct block *block_add(struct block_table *table, struct block_key key);
/* Takes a block out of the table, so that its key is free. A freed one is gone for good. */
void block_unlist(struct block_table *table, struct block *block);
/* Marks a block as freed. It stays listed until later frees push it out. */
void block_retire(struct block_table *table, struct block *block);
/* Returns a zeroed nesting. It goes back to the table when the block that has it is retired. */
struct nesting *nesting_new(struct block_table *table);
/* Notes that a pool's block has ended without a free of its own, which may still come. */
void block_note_unreturned(struct block_table *table, const struct block *block);
/* Returns whether a free of `key` may be that of such a block of its pool, and then counts one off. */
bool block_take_unreturned(struct block_table *table, struct block_key key);
/* Counts one retain, release or map of the block from `stack`. */
void block_touch(struct block *block, unsigned operation, uint32_t stack);
/* Returns a driver's live memory or view with this handle, of any kind but `except`, or NULL. */
struct block *block_find_memory(const struct block_table *table, uint32_t process, uint64_t handle,
                                unsigned except);

/* Clears the block and gives it a key. Copying block 0 is several times as fast as the compiler's clearing.
 */
static inline void block_init(const struct block_table *table, struct block *block, struct block_key key,
                              uint32_t next)
{
    *block = table->all[0];
    block->handle = key.handle;
    block->next = next;
    block->process = key.process;
    block->heap = key.heap;
    block->kind = key.kind;
    block->listed = true;
}

/* Makes a freed block that is still listed under `key` as good as a new one. */
static inline void block_reuse(struct block_table *table, struct block *block, struct block_key key)
{
    table->recently_freed[block->freed_slot] = 0;
    block_init(table, block, key, block->next);
}

/* Returns the head of the hash chain that has every block with this handle. */
static inline uint32_t *block_bucket(const struct block_table *table, uint32_t process, uint64_t handle)
{
    return &table->buckets[(handle + ((uint64_t)process << 48)) * 0x9e3779b97f4a7c15 >>
                           (64 - table->bucket_bits)];
}

/* Returns the block listed under `key`, in whatever state, or NULL. */
static inline struct block *block_find(const struct block_table *table, struct block_key key)
{
    for (uint32_t at = *block_bucket(table, key.process, key.handle); at; at = table->all[at].next) {
        struct block *block = &table->all[at];
        if (block->handle == key.handle && block->kind == key.kind && block->process == key.process &&
            block->heap == key.heap)
            return block;
    }
    return NULL;
}

/* Returns the block's index, which unlike its address stays the same when the table grows. */
static inline uint32_t block_index(const struct block_table *table, const struct block *block)
{
    return (uint32_t)(block - table->all);
}

#endif

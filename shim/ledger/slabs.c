#include "ledger/slabs.h"

#include "ledger/state.h"

enum {
    DEEPEST_NESTING = 16,
    EMPTIED_AT_ONCE = 4096,
};

struct nesting *nesting_of(struct ledger *ledger, struct block *block)
{
    return block->nesting = block->nesting ?: store_take(&ledger->store, sizeof *block->nesting);
}

/* Returns the memory that a block stands for: itself, or what its views lead to. NULL for an import. */
static struct block *memory_behind(struct block *block)
{
    while (block && block->is_view)
        block = (struct block *)block->item.parent;
    return block && site_is_memory(block->site) ? block : NULL;
}

/* Goes inwards from the driver's `slab`, which may be NULL, through the blocks of other pools. */
static struct block *find_innermost(struct ledger *ledger, const struct event *event, struct block *slab)
{
    for (unsigned depth = 1; ledger->indexing == INDEXES_POOLS_TOO && depth < DEEPEST_NESTING; depth++) {
        struct block *outer = addresses_find(ledger, depth, event->handle);
        if (!outer || !site_is_memory(outer->site) ||
            pool_of(ledger, creation_of(outer))->name == pool_of(ledger, event)->name ||
            event->handle - creation_of(outer)->handle + event->size > creation_of(outer)->size)
            break;
        slab = outer;
    }
    return slab;
}

static void enter(struct ledger *ledger, struct block *block, struct block *slab)
{
    struct nesting *nesting = nesting_of(ledger, block), *around = nesting_of(ledger, slab);

    nesting->slab = slab;
    nesting->depth = around->depth + 1;
    nesting->next = around->first_inside;
    if (nesting->next)
        nesting->next->nesting->previous = block;
    around->first_inside = block;
    account_slab(slab);
}

static void leave(struct block *block)
{
    struct nesting *nesting = block->nesting;

    if (nesting->next)
        nesting->next->nesting->previous = nesting->previous;
    if (nesting->previous)
        nesting->previous->nesting->next = nesting->next;
    else if (nesting->slab)
        nesting->slab->nesting->first_inside = nesting->next;
    nesting->slab = nesting->previous = nesting->next = NULL;
}

/* Returns the mapping that follows `piece` directly, if the block reaches into it, or else NULL. */
static struct block *next_piece(struct ledger *ledger, const struct block *piece,
                                const struct event *creation)
{
    uint64_t end = creation_of(piece)->handle + creation_of(piece)->size;

    if (!(piece->site->traits & TRAIT_MAPPING) || end - creation->handle >= creation->size)
        return NULL;
    ledger->extra_effort++;
    struct block *next = addresses_find(ledger, 0, end);
    return next && creation_of(next)->handle == end && memory_behind(next) ? next : NULL;
}

void slab_note_tenant(struct ledger *ledger, struct block *slab, struct block *piece, struct block *block)
{
    const struct event *creation = creation_of(block);

    if (!slab->site->buys_slabs)
        site_note_tenant(ledger, slab->site, block);
    for (struct block *held = piece; piece && (piece = next_piece(ledger, piece, creation));) {
        struct site *site = memory_behind(piece)->site;
        if (site->buys_slabs)
            continue;
        site_note_tenant(ledger, site, block);
        /* The analyzer only gets from the block to this piece by way of those before it. */
        while (held != piece) {
            held = next_piece(ledger, held, creation);
            item_hold(&held->item);
        }
    }
}

struct block *slab_create_inside(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct block *piece =
        block_find_memory(ledger, event->handle, 0) ?: addresses_find(ledger, 0, event->handle);
    struct block *memory = memory_behind(piece), *slab = find_innermost(ledger, event, memory);
    struct block *block = block_begin(ledger, thread, event, slab, slab == memory ? piece : NULL);
    struct block *bought = thread->last_bought;

    nesting_of(ledger, block)->depth = 1;
    if (slab) {
        enter(ledger, block, slab);
        block->item.parent = item_hold(slab == memory ? &piece->item : &slab->item);
        block->item.cause = item_hold(&slab->item);
    } else if (bought && bought->birth.ordinal + 2 >= block->birth.ordinal) {
        /* Where handles say nothing, the analyzer takes a block that was just bought for the slab. */
        block->item.parent = item_hold(&bought->item);
    }
    return block;
}

/* The memory of such a bind is the object's parent. */
static void end_sole_bind(struct ledger *ledger, struct block *object)
{
    if (!object->nesting->sole_bind)
        return;
    account_sole(ledger, (const struct block *)object->item.parent, object->nesting->sole_bind, false);
    object->nesting->sole_bind = NULL;
}

/* An object that has a block of memory to itself is no block of a pool. */
void slab_bind(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct block *object = block_named(ledger, &(struct event){.handle = event->handle, .kind = event->kind});
    struct block *memory = block_find_memory(ledger, event->other, 0);

    if (!is_of_pool(event) || !object || object->state != BLOCK_LIVE || object->site->class != SITE_OBJECTS ||
        !memory || !event->size)
        return;
    bool is_sole = !nesting_of(ledger, memory)->has_tenant && !memory->site->buys_slabs;
    memory->nesting->has_tenant = true;
    nesting_of(ledger, object)->is_bound = !memory->is_view;
    if (is_sole || memory->is_view) {
        end_sole_bind(ledger, object);
        item_add(ledger, &object->item, thread, event);
        item_hold_in(ledger, &object->item.parent, &memory->item);
        if (is_sole)
            memory->nesting->sole = item_hold(&object->item);
        if (is_sole && !memory->is_view) {
            object->nesting->sole_bind = &object->item.first.sibling->event;
            account_sole(ledger, memory, event, true);
        }
        return;
    }
    /* Only after the first bind does the analyzer take a second for a sign of slabs. */
    if (!memory->site->buys_slabs)
        item_hold(memory->nesting->sole);
    struct block *binding = block_begin(ledger, thread, event, memory, NULL);
    enter(ledger, binding, memory);
    binding->nesting->binding = object->nesting->binding;
    object->nesting->binding = binding;
    binding->item.parent = item_hold(&memory->item);
    binding->item.cause = item_hold(&object->item);
}

/* A binding outlives its memory, and only ends with its object. */
static void end_first_inside(struct ledger *ledger, struct block *slab, uint32_t free_stack)
{
    struct block *inside = slab->nesting->first_inside;

    if (creation_of(inside)->operation == OPERATION_BIND) {
        account(ledger, inside, false);
        leave(inside);
        return;
    }
    pool_of(ledger, creation_of(inside))->name->unreturned++;
    block_end(ledger, inside, free_stack);
}

void slab_note_end(struct ledger *ledger, struct block *block, uint32_t free_stack)
{
    struct nesting *nesting = block->nesting;

    end_sole_bind(ledger, block);
    if (nesting->sole && nesting->sole->parent == &block->item)
        end_sole_bind(ledger, (struct block *)nesting->sole);
    item_hold_in(ledger, &nesting->sole, NULL);
    while (nesting->is_bound && nesting->binding) {
        struct block *binding = nesting->binding;
        nesting->binding = binding->nesting->binding;
        binding->references = 0;
        block_end(ledger, binding, free_stack);
    }
    for (unsigned count = 0; nesting->first_inside && (count < EMPTIED_AT_ONCE || ledger->emptying); count++)
        end_first_inside(ledger, block, free_stack);
    if (nesting->first_inside) {
        ledger->emptying = block;
        ledger->emptying_stack = free_stack;
    }
    leave(block);
}

void slab_continue_emptying(struct ledger *ledger)
{
    if (ledger->emptying->nesting->first_inside)
        end_first_inside(ledger, ledger->emptying, ledger->emptying_stack);
    else
        ledger->emptying = NULL;
}

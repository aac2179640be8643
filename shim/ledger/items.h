/* The list of entries, and when an item is dropped from it.
 *
 * Each kept event is an entry in one list, in the order of the trace. Entries belong to items, and stay or go
 * together: an item is a block with all that was done to it, a run of a range, a failure, and so on. An item
 * stays while something holds it. What is live holds itself, and an item holds those without which the
 * analyzer would misread it. One that nothing holds still stays if it was live at one of the moments, which
 * are the peaks and a few failures. So the analyzer finds every peak as it was, with all that made it. */
#ifndef SHIM_LEDGER_ITEMS_H
#define SHIM_LEDGER_ITEMS_H

#include "ledger/ledger.h"
#include "ledger/store.h"

struct thread;

enum {
    MOST_MOMENTS = 256,
    /* What ended within this many events stays, so that a second free of it is told for what it is. */
    RECENT_EVENTS = 1024,
    /* With two, the spared items that are no longer needed cannot come to outnumber the others. */
    LOOKS_A_SPARED_ITEM = 2,
};

enum item_type {
    ITEM_PLAIN,
    ITEM_BLOCK,
    ITEM_SETTING, /* it holds for a stretch, as a range does, and matters to what is made meanwhile */
    ITEM_READING,
    ITEM_FAILURE,
    ITEM_THREAD,
    ITEM_PLAN,
};

struct entry {
    struct entry *earlier, *later;
    struct entry *sibling; /* the item's next entry; after the first they are the newest first */
    struct item *item;
    uint64_t when; /* the count of events with this one */
    struct event event;
};

struct item {
    struct node node;
    struct entry first;
    uint64_t ended;              /* a count of events, or 0 while it lasts */
    struct item *parent, *cause; /* it holds these */
    struct item *next_retired;
    struct item *next; /* in a list of its type's own: the late frees, the open ranges, a thread's failures */
    struct thread *thread; /* that of its first entry */
    uint32_t holds;
    uint8_t type;
    bool is_retired;
};

/* Items that nothing held when they joined it, the oldest first. */
struct queue {
    struct item *first, *last;
    uint64_t count;
};

/* Returns a new item of `size` bytes that holds itself, with `event` as its first entry. */
void *item_begin(struct ledger *ledger, struct thread *thread, const struct event *event, enum item_type type,
                 size_t size);
/* Returns a new entry at the end of the list, which belongs to no item yet. */
struct entry *entry_add(struct ledger *ledger, struct thread *thread, const struct event *event);
/* Puts an entry that has no place yet at the end of the list. */
void entry_append(struct ledger *ledger, struct entry *entry);
/* Moves an entry to just after `earlier`. */
void entry_move(struct entry *entry, struct entry *earlier);
/* Gives an entry that belongs to no item to this one. */
void entry_give(struct entry *entry, struct item *item);
/* Forgets an entry that belongs to no item. */
void entry_drop(struct ledger *ledger, struct entry *entry);
/* Adds `event` to the item's entries. */
void item_add(struct ledger *ledger, struct item *item, struct thread *thread, const struct event *event);
/* Keeps an item until item_let_go(), or for good. It may be NULL, and is returned. */
static inline struct item *item_hold(struct item *item)
{
    if (item)
        item->holds++;
    return item;
}
/* Undoes one item_hold(). `item` may be NULL. */
void item_let_go(struct ledger *ledger, struct item *item);
/* Makes `*holder` hold `item` in place of what it held. Either may be NULL. */
void item_hold_in(struct ledger *ledger, struct item **holder, struct item *item);
/* Notes that the item is over, so that it no longer holds itself. */
void item_end(struct ledger *ledger, struct item *item);
/* Drops items that are no longer needed, a few for each event since its last call. Only this and
 * items_sweep_one() free an item, between two events. */
void items_collect(struct ledger *ledger);
/* Has all the items that nothing holds looked at again, and returns their number. */
uint64_t items_begin_sweep(struct ledger *ledger);
/* Looks at the next of those, and returns whether it was dropped. */
bool items_sweep_one(struct ledger *ledger);
/* Returns a place for a new moment. Beyond MOST_MOMENTS, it is one that counts for nothing. */
uint64_t *moment_add(struct ledger *ledger);

#endif

#include "ledger/store.h"

#include <sys/mman.h>

enum {
    EXTENT_BYTES = 2 << 20,
    FIRST_BUCKETS = 1 << 14,
};

void *store_map(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_DONTFORK);
    return pages;
}

bool store_init(struct store *store)
{
    store->bucket_count = store->bucket_room = FIRST_BUCKETS;
    store->wide_mask = 2 * FIRST_BUCKETS - 1;
    store->buckets = store_map(FIRST_BUCKETS * sizeof(struct node *));
    return store->buckets && store_extend(store);
}

bool store_extend(struct store *store)
{
    char *extent = store->failed ? NULL : store_map(EXTENT_BYTES);

    store->failed = !extent;
    if (extent) {
        store->spare = extent;
        store->spare_end = extent + EXTENT_BYTES;
    }
    return extent;
}

/* The kernel moves the pages without copying them. Without more room the chains only get longer. */
static bool double_buckets(struct store *store)
{
    size_t size = store->bucket_room * sizeof(struct node *);
    void *pages = mremap(store->buckets, size, 2 * size, MREMAP_MAYMOVE);

    if (pages == MAP_FAILED)
        return false;
    store->buckets = pages;
    store->bucket_room *= 2;
    return true;
}

static void split_bucket(struct store *store)
{
    size_t added = store->bucket_count;

    if (added == store->bucket_room && !double_buckets(store))
        return;
    for (struct node **link = &store->buckets[added & store->wide_mask / 2]; *link;) {
        struct node *node = *link;
        if ((store_hash(node->name) & store->wide_mask) == added) {
            *link = node->next;
            node->next = store->buckets[added];
            store->buckets[added] = node;
        } else {
            link = &node->next;
        }
    }
    if (++store->bucket_count > store->wide_mask)
        store->wide_mask = 2 * store->wide_mask + 1;
}

void store_split_buckets(struct store *store)
{
    for (unsigned i = 0; i < BUCKETS_A_NODE; i++)
        split_bucket(store);
}

void *store_find_or_add(struct store *store, uint64_t name, uint64_t qualifier, size_t size)
{
    struct node *node = store_find(store, name, qualifier);

    if (!node) {
        node = store_take(store, size);
        store_list(store, node, name, qualifier);
    }
    return node;
}

#include "ranges/names.h"

#include <string.h>

#include "ranges/map_once.h"
#include "record/definitions.h"
#include "record/side_stack.h"

enum {
    MOST_NAMES = 250000,
    MOST_BYTES = 32 << 20,
    BUCKETS = 1 << 15,
    SHELF_BYTES = 64 << 10,
};

struct range_name {
    struct range_name *next;   /* in its bucket */
    struct recorder *recorder; /* in whose trace `id` is valid; a forked child has another */
    const char *text;
    uint32_t id, length;
};

/* Names are taken from the newest of these, and never given back. */
struct shelf {
    size_t used;
    char bytes[SHELF_BYTES - sizeof(size_t)];
};

static struct range_name **buckets;
static struct shelf *newest_shelf;
static size_t name_count, byte_count;

struct range_name *range_name_left_out(void)
{
    static struct range_name name = {.text = "(too many names)"};

    return &name;
}

static void *take_room(size_t size)
{
    struct shelf *shelf = __atomic_load_n(&newest_shelf, __ATOMIC_ACQUIRE);
    size_t offset = shelf ? __atomic_fetch_add(&shelf->used, size, __ATOMIC_RELAXED) : SHELF_BYTES;

    if (offset + size <= sizeof shelf->bytes)
        return shelf->bytes + offset;
    shelf = map_pages(sizeof *shelf);
    if (!shelf)
        return NULL;
    shelf->used = size;
    __atomic_store_n(&newest_shelf, shelf, __ATOMIC_RELEASE);
    return shelf->bytes;
}

static struct range_name *new_name(const char *text, size_t length)
{
    size_t size = sizeof(struct range_name) + (length / sizeof(void *) + 1) * sizeof(void *);

    if (__atomic_add_fetch(&name_count, 1, __ATOMIC_RELAXED) > MOST_NAMES ||
        __atomic_add_fetch(&byte_count, size, __ATOMIC_RELAXED) > MOST_BYTES)
        return NULL;
    struct range_name *name = take_room(size);
    if (name)
        *name = (struct range_name){.text = memcpy(name + 1, text, length), .length = (uint32_t)length};
    return name;
}

static struct range_name *find_or_add(const char *text)
{
    struct range_name **table = map_once((void **)&buckets, BUCKETS * sizeof(struct range_name *));
    size_t length = strnlen(text, LONGEST_RANGE_NAME);

    if (!table)
        return range_name_left_out();
    struct range_name **bucket = &table[XXH3_64bits(text, length) % BUCKETS], *made = NULL;
    struct range_name *first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    do {
        for (struct range_name *name = first; name; name = name->next)
            if (name->length == length && memcmp(name->text, text, length) == 0)
                return name;
        made = made ?: new_name(text, length);
        if (!made)
            return range_name_left_out();
        made->next = first;
    } while (!__atomic_compare_exchange_n(bucket, &first, made, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE));
    return made;
}

struct range_name *range_name_of(const char *text)
{
    int error = errno;
    struct range_name *name = find_or_add(text ?: "");

    errno = error;
    return name;
}

struct definition {
    struct recorder *recorder;
    struct range_name *name;
};

static void define(void *argument)
{
    const struct definition *definition = argument;

    __atomic_store_n(&definition->name->id, define_text(definition->recorder, definition->name->text),
                     __ATOMIC_RELAXED);
    __atomic_store_n(&definition->name->recorder, definition->recorder, __ATOMIC_RELEASE);
}

uint32_t range_name_id(struct recorder *recorder, struct range_name *name)
{
    if (__atomic_load_n(&name->recorder, __ATOMIC_ACQUIRE) != recorder &&
        !run_on_side_stack(define, &(struct definition){recorder, name}))
        return 0;
    return __atomic_load_n(&name->id, __ATOMIC_RELAXED);
}

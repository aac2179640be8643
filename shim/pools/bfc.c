/* A request can wait for seconds until another thread frees something, so no lock of ours is held across one.
 * Nothing needs undoing either, so an exception passes through. */
#include "pools/bfc.h"

#include "apis/cuda/cuda.h"
#include "link/rebind.h"
#include "pools/attach.h"

enum {
    MOST_CLASSES = 8,
    MOST_ALLOCATORS = 256,
    MOST_SLOTS = 64,
    /* A table begins with an offset and the class's type. Its first functions are the two destructors. */
    SLOT_DESTROY = 2,
    SLOT_DELETE = 3,
    ON_HOST = -2,
    POINTER_MEMORY_TYPE = 2,
    MEMORY_TYPE_HOST = 1,
};

/* A std::string. A short text lies in the object itself. */
struct string {
    const char *text;
    size_t length;
    char short_text[16];
};

struct class
{
    struct bfc_framework *framework;
    struct code_range table;
    void (*destroy)(void *allocator), (*delete)(void *allocator);
    void *(*allocate)(void *allocator, size_t alignment, size_t bytes, const bool *attributes);
    void (*deallocate)(void *allocator, void *block);
    size_t (*allocated_size)(const void *allocator, const void *block);
    struct string (*name)(void *allocator);
};

static struct class classes[MOST_CLASSES];
static unsigned class_count;

/* Each allocator's address, with its device in the bits that no address uses. */
static uint64_t allocators[MOST_ALLOCATORS];
static unsigned allocator_count;

enum {
    DEVICE_SHIFT = 56,
};

/* We are only reached through a table that has been attached to, which an object's first word points into. */
static const struct class *class_of(const void *allocator)
{
    const struct class *class = &classes[__atomic_load_n(&class_count, __ATOMIC_ACQUIRE) - 1];

    while (class > classes && !range_holds(class->table, *(const uintptr_t *)allocator))
        class --;
    return class;
}

static bool is_entry_for(uint64_t entry, const void *allocator)
{
    return (entry ^ (uintptr_t)allocator) << (64 - DEVICE_SHIFT) == 0;
}

static bool recall_device(const void *allocator, int *device)
{
    unsigned count = __atomic_load_n(&allocator_count, __ATOMIC_RELAXED);

    for (unsigned i = 0; i < count && i < MOST_ALLOCATORS; i++) {
        uint64_t entry = __atomic_load_n(&allocators[i], __ATOMIC_RELAXED);
        if (is_entry_for(entry, allocator)) {
            *device = (int8_t)(entry >> DEVICE_SHIFT);
            return true;
        }
    }
    return false;
}

static bool remember_device(const void *allocator, int device)
{
    uint64_t entry = (uintptr_t)allocator << (64 - DEVICE_SHIFT) >> (64 - DEVICE_SHIFT) |
                     (uint64_t)(uint8_t)device << DEVICE_SHIFT;

    for (unsigned i = 0; i < MOST_ALLOCATORS; i++) {
        uint64_t empty = 0;
        if (i == __atomic_load_n(&allocator_count, __ATOMIC_RELAXED))
            __atomic_add_fetch(&allocator_count, 1, __ATOMIC_RELAXED);
        if (__atomic_compare_exchange_n(&allocators[i], &empty, entry, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* Threads that made an allocator's first requests at once have each left an entry. */
static void forget_device(const void *allocator)
{
    for (unsigned i = 0; i < MOST_ALLOCATORS; i++)
        if (is_entry_for(__atomic_load_n(&allocators[i], __ATOMIC_RELAXED), allocator))
            __atomic_store_n(&allocators[i], 0, __ATOMIC_RELAXED);
}

/* A device's allocator is named like "GPU_0_bfc". The number is the framework's own, which is CUDA's unless
 * the program hides or splits devices. A name too long for the string itself belongs to no device's main
 * pool; only the framework could free that, so its few bytes are left. */
static int device_by_name(const struct class *class, void *allocator)
{
    struct string name = class->name(allocator);
    static const char prefix[] = "GPU_";

    if (name.length >= sizeof name.short_text || strncmp(name.short_text, prefix, sizeof prefix - 1) != 0)
        return ON_HOST;
    return (int)strtoul(name.short_text + sizeof prefix - 1, NULL, 10) % POOL_DEVICES;
}

static int device_of_block(const struct class *class, void *allocator, const void *block)
{
    int ordinal = 0, wanted_type = POINTER_MEMORY_TYPE, wanted_ordinal = CUDA_POINTER_DEVICE_ORDINAL;
    unsigned type = 0;

    if (ASK(cuPointerGetAttribute, &type, wanted_type, block) != 0)
        return device_by_name(class, allocator);
    if (type == MEMORY_TYPE_HOST)
        return ON_HOST;
    if (ASK(cuPointerGetAttribute, &ordinal, wanted_ordinal, block) != 0 || ordinal < 0)
        return device_by_name(class, allocator);
    return ordinal < POOL_DEVICES ? ordinal : DEVICE_OF_SLAB;
}

/* Returns the allocator's device or ON_HOST. `block` is one of its blocks, or NULL. */
static int device_of(const struct class *class, void *allocator, const void *block)
{
    int device;

    if (recall_device(allocator, &device))
        return device;
    int error = errno;
    device = block ? device_of_block(class, allocator, block) : device_by_name(class, allocator);
    if (block && !remember_device(allocator, device))
        pool_step_back(&class->framework->pool, "it has too many allocators");
    errno = error;
    return device;
}

/* Returns the stack that the thread worked for until now. */
static uint32_t begin_working(const struct class *class)
{
    uint32_t before = this_thread.working_for;

    this_thread.working_for = before ?: waiters_stack(&class->framework->waiters);
    return before;
}

/* The first of the attributes is retry_on_failure. A caller that clears it has a way on without the block,
 * such as a convolution that needs no workspace, so that failure is no error. */
static void *allocate(void *allocator, size_t alignment, size_t bytes, const bool *attributes)
{
    const struct class *class = class_of(allocator);
    struct pool *pool = &class->framework->pool;
    void *block = class->allocate(allocator, alignment, bytes, attributes);

    if (!pool_is_followed(pool) || (!block && (!bytes || !*attributes)))
        return block;
    int device = device_of(class, allocator, block);
    if (device == ON_HOST)
        return block;
    uint32_t before = begin_working(class);
    if (block)
        pool_allocated(pool, __builtin_frame_address(0), device, (uintptr_t)block,
                       class->allocated_size(allocator, block));
    else
        pool_failed(pool, __builtin_frame_address(0), device, bytes);
    this_thread.working_for = before;
    return block;
}

/* A block is often freed by a thread that follows the device's progress, for which nobody waits. */
static void deallocate(void *allocator, void *block)
{
    const struct class *class = class_of(allocator);
    struct pool *pool = &class->framework->pool;
    int device;

    if (block && pool_is_followed(pool) && recall_device(allocator, &device) && device != ON_HOST)
        pool_freed(pool, __builtin_frame_address(0), device, (uintptr_t)block);
    class->deallocate(allocator, block);
}

static void destroy(void *allocator)
{
    forget_device(allocator);
    class_of(allocator)->destroy(allocator);
}

static void delete (void *allocator)
{
    forget_device(allocator);
    class_of(allocator)->delete (allocator);
}

/* Returns the index of the one slot that holds `function`, or 0. */
static size_t slot_of(const uintptr_t *slots, size_t count, uintptr_t function)
{
    size_t found = 0;

    for (size_t i = SLOT_DELETE + 1; i < count && function; i++) {
        if (slots[i] == function && found)
            return 0;
        if (slots[i] == function)
            found = i;
    }
    return found;
}

static bool replace_slots(const struct loaded_object *object, const struct class *class,
                          const size_t indexes[BFC_SYMBOL_COUNT])
{
    uintptr_t *slots = (uintptr_t *)class->table.start;

    /* Allocation comes last, so that no block is recorded whose free would not be. */
    return rebind_word(object, &slots[SLOT_DESTROY], (uintptr_t) class->destroy, (uintptr_t)destroy) &&
           rebind_word(object, &slots[SLOT_DELETE], (uintptr_t) class->delete, (uintptr_t) delete) &&
           rebind_word(object, &slots[indexes[BFC_DEALLOCATE]], (uintptr_t) class->deallocate,
                       (uintptr_t)deallocate) &&
           rebind_word(object, &slots[indexes[BFC_ALLOCATE]], (uintptr_t) class->allocate,
                       (uintptr_t)allocate);
}

/* Returns why the table cannot be attached to, or NULL once it is. */
static const char *attach(struct bfc_framework *framework, const struct loaded_object *object,
                          struct code_range table, const struct code_range functions[BFC_SYMBOL_COUNT])
{
    static const char unknown[] = "this release has an allocator that is not known";
    uintptr_t slots[MOST_SLOTS];
    size_t count = table.size / sizeof *slots, indexes[BFC_SYMBOL_COUNT];

    if (count <= SLOT_DELETE || count > MOST_SLOTS || !peek(slots, table.start, count * sizeof *slots))
        return unknown;
    if (slots[SLOT_DESTROY] == (uintptr_t)destroy)
        return NULL;
    for (size_t i = 0; i < BFC_SYMBOL_COUNT; i++) {
        indexes[i] = slot_of(slots, count, functions[i].start);
        if (!indexes[i])
            return unknown;
    }
    if (class_count == MOST_CLASSES)
        return "it has been loaded too often";
    struct class *class = &classes[class_count];
    *class = (struct class){.framework = framework,
                            .table = table,
                            .destroy = (void *)slots[SLOT_DESTROY],
                            .delete = (void *)slots[SLOT_DELETE],
                            .allocate = (void *)functions[BFC_ALLOCATE].start,
                            .deallocate = (void *)functions[BFC_DEALLOCATE].start,
                            .allocated_size = (void *)functions[BFC_ALLOCATED_SIZE].start,
                            .name = (void *)functions[BFC_NAME].start};
    __atomic_store_n(&class_count, class_count + 1, __ATOMIC_RELEASE);
    return replace_slots(object, class, indexes) ? NULL : "its library cannot be changed in memory";
}

bool bfc_attach(struct bfc_framework *framework, const struct loaded_object *object, struct code_range table,
                const struct code_range functions[BFC_SYMBOL_COUNT])
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    const char *obstacle = attach(framework, object, table, functions);
    pthread_mutex_unlock(&lock);
    if (obstacle)
        attaching_failed(&framework->pool, obstacle);
    return !obstacle;
}

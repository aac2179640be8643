/* A request can wait for seconds until another thread frees something, so no lock of ours is held across one.
 * Nothing needs undoing either, so an exception passes through. */
#include "pools/bfc.h"

#include "apis/cuda/cuda.h"
#include "link/rebind.h"
#include "pools/attach.h"
#include "pools/bfc_devices.h"

enum {
    MOST_TYPES = 8,
    MOST_SLOTS = 64,
    /* A table begins with an offset and the class's type. Its first functions are the two destructors. */
    SLOT_DESTROY = 2,
    SLOT_DESTROY_AND_FREE = 3,
    POINTER_MEMORY_TYPE = 2,
    MEMORY_TYPE_HOST = 1,
};

/* A std::string. A short text lies in the object itself. */
struct string {
    const char *text;
    size_t length;
    char short_text[16];
};

struct allocator_type {
    struct bfc_framework *framework;
    struct code_range table;
    void (*destroy)(void *allocator), (*destroy_and_free)(void *allocator);
    void *(*allocate)(void *allocator, size_t alignment, size_t bytes, const bool *attributes);
    void (*deallocate)(void *allocator, void *block);
    size_t (*allocated_size)(const void *allocator, const void *block);
    struct string (*name)(void *allocator);
};

static struct allocator_type types[MOST_TYPES];
static unsigned type_count;

/* We are only reached through a table that has been attached to, which an object's first word points into. */
static const struct allocator_type *type_of(const void *allocator)
{
    const struct allocator_type *type = &types[__atomic_load_n(&type_count, __ATOMIC_ACQUIRE) - 1];

    while (type > types && !range_holds(type->table, *(const uintptr_t *)allocator))
        type--;
    return type;
}

/* A device's allocator is named like "GPU_0_bfc". The number is the framework's own, which is CUDA's unless
 * the program hides or splits devices. A name too long for the string itself belongs to no device's main
 * pool; only the framework could free that, so its few bytes are left. */
static int device_by_name(const struct allocator_type *type, void *allocator)
{
    struct string name = type->name(allocator);
    static const char prefix[] = "GPU_";

    if (name.length >= sizeof name.short_text || strncmp(name.short_text, prefix, sizeof prefix - 1) != 0)
        return ON_HOST;
    return (int)strtoul(name.short_text + sizeof prefix - 1, NULL, 10) % POOL_DEVICES;
}

static int device_of_block(const struct allocator_type *type, void *allocator, const void *block)
{
    int ordinal = 0, wanted_type = POINTER_MEMORY_TYPE, wanted_ordinal = CUDA_POINTER_DEVICE_ORDINAL;
    unsigned memory_type = 0;

    if (ASK(cuPointerGetAttribute, &memory_type, wanted_type, block) != 0)
        return device_by_name(type, allocator);
    if (memory_type == MEMORY_TYPE_HOST)
        return ON_HOST;
    if (ASK(cuPointerGetAttribute, &ordinal, wanted_ordinal, block) != 0 || ordinal < 0)
        return device_by_name(type, allocator);
    return ordinal < POOL_DEVICES ? ordinal : DEVICE_OF_SLAB;
}

/* Returns the allocator's device or ON_HOST. `block` is one of its blocks, or NULL. */
static int device_of(const struct allocator_type *type, void *allocator, const void *block)
{
    int device;

    if (bfc_recall_device(allocator, &device))
        return device;
    int error = errno;
    device = block ? device_of_block(type, allocator, block) : device_by_name(type, allocator);
    if (block && !bfc_remember_device(allocator, device))
        pool_step_back(&type->framework->pool, "it has too many allocators");
    errno = error;
    return device;
}

/* Returns the stack that the thread worked for until now. A new thread is registered first, since that would
 * clear the stack again. */
static uint32_t begin_working(const struct allocator_type *type)
{
    int error = errno;

    recorder_get();
    errno = error;
    uint32_t before = this_thread.working_for;
    this_thread.working_for = before ?: waiters_stack(&type->framework->waiters);
    return before;
}

/* The first of the attributes is retry_on_failure. A caller that clears it has a way on without the block,
 * such as a convolution that needs no workspace, so that failure is no error. */
static void *allocate(void *allocator, size_t alignment, size_t bytes, const bool *attributes)
{
    const struct allocator_type *type = type_of(allocator);
    struct pool *pool = &type->framework->pool;
    void *block = type->allocate(allocator, alignment, bytes, attributes);

    if (!pool_is_followed(pool) || (!block && (!bytes || !*attributes)))
        return block;
    int device = device_of(type, allocator, block);
    if (device == ON_HOST)
        return block;
    uint32_t before = begin_working(type);
    if (block)
        pool_allocated(pool, __builtin_frame_address(0), device, (uintptr_t)block,
                       type->allocated_size(allocator, block));
    else
        pool_failed(pool, __builtin_frame_address(0), device, bytes);
    this_thread.working_for = before;
    return block;
}

/* A block is often freed by a thread that follows the device's progress, for which nobody waits. */
static void deallocate(void *allocator, void *block)
{
    const struct allocator_type *type = type_of(allocator);
    struct pool *pool = &type->framework->pool;
    int device;

    if (block && pool_is_followed(pool) && bfc_recall_device(allocator, &device) && device != ON_HOST)
        pool_freed(pool, __builtin_frame_address(0), device, (uintptr_t)block);
    type->deallocate(allocator, block);
}

static void destroy(void *allocator)
{
    bfc_forget_device(allocator);
    type_of(allocator)->destroy(allocator);
}

static void destroy_and_free(void *allocator)
{
    bfc_forget_device(allocator);
    type_of(allocator)->destroy_and_free(allocator);
}

/* Returns the index of the one slot that holds `function`, or 0. */
static size_t slot_of(const uintptr_t *slots, size_t count, uintptr_t function)
{
    size_t found = 0;

    for (size_t i = SLOT_DESTROY_AND_FREE + 1; i < count && function; i++) {
        if (slots[i] == function && found)
            return 0;
        if (slots[i] == function)
            found = i;
    }
    return found;
}

static bool replace_slots(const struct loaded_object *object, const struct allocator_type *type,
                          const size_t indexes[BFC_SYMBOL_COUNT])
{
    uintptr_t *slots = (uintptr_t *)type->table.start;

    /* Allocation comes last, so that no block is recorded whose free would not be. */
    return rebind_word(object, &slots[SLOT_DESTROY], (uintptr_t)type->destroy, (uintptr_t)destroy) &&
           rebind_word(object, &slots[SLOT_DESTROY_AND_FREE], (uintptr_t)type->destroy_and_free,
                       (uintptr_t)destroy_and_free) &&
           rebind_word(object, &slots[indexes[BFC_DEALLOCATE]], (uintptr_t)type->deallocate,
                       (uintptr_t)deallocate) &&
           rebind_word(object, &slots[indexes[BFC_ALLOCATE]], (uintptr_t)type->allocate, (uintptr_t)allocate);
}

/* Returns why the table cannot be attached to, or NULL once it is. */
static const char *attach(struct bfc_framework *framework, const struct loaded_object *object,
                          struct code_range table, const struct code_range functions[BFC_SYMBOL_COUNT])
{
    static const char unknown[] = "this release has an allocator that is not known";
    uintptr_t slots[MOST_SLOTS];
    size_t count = table.size / sizeof *slots, indexes[BFC_SYMBOL_COUNT];

    if (count <= SLOT_DESTROY_AND_FREE || count > MOST_SLOTS ||
        !peek(slots, table.start, count * sizeof *slots))
        return unknown;
    if (slots[SLOT_DESTROY] == (uintptr_t)destroy)
        return NULL;
    for (size_t i = 0; i < BFC_SYMBOL_COUNT; i++) {
        indexes[i] = slot_of(slots, count, functions[i].start);
        if (!indexes[i])
            return unknown;
    }
    if (type_count == MOST_TYPES)
        return "it has been loaded too often";
    struct allocator_type *type = &types[type_count];
    *type = (struct allocator_type){.framework = framework,
                                    .table = table,
                                    .destroy = (void *)slots[SLOT_DESTROY],
                                    .destroy_and_free = (void *)slots[SLOT_DESTROY_AND_FREE],
                                    .allocate = (void *)functions[BFC_ALLOCATE].start,
                                    .deallocate = (void *)functions[BFC_DEALLOCATE].start,
                                    .allocated_size = (void *)functions[BFC_ALLOCATED_SIZE].start,
                                    .name = (void *)functions[BFC_NAME].start};
    __atomic_store_n(&type_count, type_count + 1, __ATOMIC_RELEASE);
    return replace_slots(object, type, indexes) ? NULL : "its library cannot be changed in memory";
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

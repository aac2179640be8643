#include "api/devices.h"

#include "record/aside.h"
#include "record/settings.h"

struct addition {
    struct recorder *recorder;
    uint64_t key;
    uint16_t id;
    struct device_description description;
};

uint64_t device_capacity(uint64_t real)
{
    uint64_t limit = settings()->device_memory;

    return limit && (limit < real || !real) ? limit : real;
}

/* The key's id, or the first unused one; MOST_DEVICES when all are taken. */
static unsigned search(const struct recorder *recorder, uint64_t key, bool *found)
{
    for (unsigned id = 1; id < MOST_DEVICES; id++) {
        uint64_t known = __atomic_load_n(&recorder->device_keys[id], __ATOMIC_ACQUIRE);
        *found = known == key;
        if (*found || !known)
            return id;
    }
    return MOST_DEVICES;
}

static void add(void *argument)
{
    struct addition *addition = argument;
    struct recorder *recorder = addition->recorder;
    bool found;

    pthread_mutex_lock(&recorder->tables_lock);
    unsigned id = search(recorder, addition->key, &found);
    if (id < MOST_DEVICES && !found) {
        define_device(recorder, id, &addition->description);
        __atomic_store_n(&recorder->device_keys[id], addition->key, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&recorder->tables_lock);
    addition->id = id < MOST_DEVICES ? (uint16_t)id : 0;
}

static __attribute__((noinline)) uint16_t describe_and_add(struct recorder *recorder, uint64_t key,
                                                           void (*describe)(uint64_t,
                                                                            struct device_description *))
{
    struct addition addition = {.recorder = recorder, .key = key};

    describe(key, &addition.description);
    addition.description.capacity = device_capacity(addition.description.capacity);
    run_aside(add, &addition);
    return addition.id;
}

uint16_t device_id(uint64_t key, void (*describe)(uint64_t key, struct device_description *description))
{
    struct recorder *recorder = recorder_get();
    bool found;

    if (!recorder)
        return 0;
    unsigned id = search(recorder, key, &found);
    if (found || id == MOST_DEVICES)
        return found ? (uint16_t)id : 0;
    return describe_and_add(recorder, key, describe);
}

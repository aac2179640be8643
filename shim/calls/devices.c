#include "calls/devices.h"

#include <string.h>

#include "record/part.h"
#include "record/settings.h"
#include "record/side_stack.h"

/* Keys of different APIs may be equal, and their describers tell them apart. */
struct device {
    struct recorder *recorder; /* in whose trace it has this id; a forked child has another */
    device_describer *describe;
    uint64_t key;
    uint16_t card; /* the id that events use: its own, or that of the same card under another API */
    bool has_uuid;
    unsigned char uuid[DEVICE_UUID_SIZE];
};

static struct device devices[MOST_DEVICES];
static struct part adding;

struct addition {
    struct device device;
    uint16_t id;
    struct device_description description;
};

uint64_t device_capacity(uint64_t real)
{
    uint64_t limit = settings()->device_memory;

    return limit && (limit < real || !real) ? limit : real;
}

/* Returns the device's id, or else the first unused one, or MOST_DEVICES when all are taken. */
static inline unsigned search(struct device wanted, bool *found)
{
    *found = false;
    for (unsigned id = 1; id < MOST_DEVICES; id++) {
        if (__atomic_load_n(&devices[id].recorder, __ATOMIC_ACQUIRE) != wanted.recorder)
            return id;
        *found = devices[id].key == wanted.key && devices[id].describe == wanted.describe;
        if (*found)
            return id;
    }
    return MOST_DEVICES;
}

/* A card that two APIs show is one device, so that a smaller one is filled by both. */
static uint16_t first_id_of_card(unsigned id)
{
    const struct device *device = &devices[id];

    for (unsigned other = 1; device->has_uuid && other < id; other++)
        if (devices[other].describe != device->describe && devices[other].has_uuid &&
            memcmp(devices[other].uuid, device->uuid, sizeof device->uuid) == 0)
            return devices[other].card;
    return (uint16_t)id;
}

static void add(void *argument)
{
    struct addition *addition = argument;
    struct recorder *recorder = addition->device.recorder;
    bool found;

    part_lock(&adding, recorder, NULL);
    unsigned id = search(addition->device, &found);
    if (id < MOST_DEVICES && !found) {
        define_device(recorder, id, &addition->description);
        devices[id].describe = addition->device.describe;
        devices[id].key = addition->device.key;
        devices[id].has_uuid = addition->description.has_uuid;
        memcpy(devices[id].uuid, addition->description.uuid, DEVICE_UUID_SIZE);
        devices[id].card = first_id_of_card(id);
        __atomic_store_n(&devices[id].recorder, recorder, __ATOMIC_RELEASE);
    }
    part_unlock(&adding);
    addition->id = id < MOST_DEVICES ? devices[id].card : 0;
}

static __attribute__((noinline)) uint16_t describe_and_add(struct recorder *recorder, uint64_t key,
                                                           device_describer *describe)
{
    struct addition addition = {.device = {.recorder = recorder, .describe = describe, .key = key}};

    describe(key, &addition.description);
    addition.description.capacity = device_capacity(addition.description.capacity);
    if (addition.description.budget)
        addition.description.budget = device_capacity(addition.description.budget);
    run_on_side_stack(add, &addition);
    return addition.id;
}

uint16_t device_id(uint64_t key, device_describer *describe)
{
    struct recorder *recorder = recorder_get();
    bool found;

    if (!recorder)
        return 0;
    unsigned id = search((struct device){.recorder = recorder, .describe = describe, .key = key}, &found);
    if (found)
        return devices[id].card;
    return id < MOST_DEVICES ? describe_and_add(recorder, key, describe) : 0;
}

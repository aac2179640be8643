/* All that the shim needs to record the toy API. The test copies this folder to shim/apis/toy/. */
#include "calls/call.h"
#include "calls/devices.h"

enum {
    TOY_NO_DRIVER = 0x70000001,
    TOY_OUT_OF_MEMORY = 0x70030000,
};

enum {
    KIND_TOY_BLOCK = 1,
};

static struct kind kinds[] = {
    [KIND_TOY_BLOCK] = {"TOY_BLOCK", "Toy", "block", "toyGiveBack", .traits = TRAIT_ADDRESSED},
};

static void describe(uint64_t key, struct device_description *device)
{
    int ordinal = (int)key;
    size_t capacity = 0;

    ASK(toyDeviceSize, ordinal, &capacity);
    *device =
        (struct device_description){.api = "toy", .ordinal = ordinal, .capacity = capacity, .name = "A toy"};
}

static int take(struct call *call, int device, size_t bytes, void **block)
{
    struct event event = {.kind = KIND_TOY_BLOCK, .size = bytes, .heap = device_id(device, describe)};

    event.result = call_admits(call, &event) ? FORWARD(int, call, device, bytes, block) : TOY_OUT_OF_MEMORY;
    if (event.result == 0)
        event.handle = (uintptr_t)*block;
    else if (event.result == TOY_OUT_OF_MEMORY)
        event.flags = EVENT_OUT_OF_MEMORY;
    call_created(call, &event);
    return event.result;
}

static int give_back(struct call *call, void *block)
{
    call_releasing(call, KIND_TOY_BLOCK, (uintptr_t)block, 0);
    int result = FORWARD(int, call, block);

    call_released(call, result, 0);
    return result;
}

#define API_SYMBOLS "apis/toy/symbols.def"
#define API_KINDS kinds
#define WITHOUT_DRIVER(type, last_argument) TOY_NO_DRIVER
#include "calls/entry_points.h"

const struct api toy_api = {
    API_HOOKS,
    .prefix = "toy",
    .libraries = (const char *const[]){"libtoy", NULL},
};

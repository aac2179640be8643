/* Logical devices, and what the trace says of their cards. */
#include <string.h>
#include <sys/mman.h>

#include "apis/vulkan/slots.h"
#include "apis/vulkan/vulkan.h"
#include "record/side_stack.h"

enum {
    MOST_EXTENSIONS = 2048,
};

static struct slots slots;
static struct vulkan_device devices[MOST_SLOTS];

/* The device that this thread is asking device_id() about. */
static __thread const struct vulkan_device *being_described;

static void *function_of(const struct vulkan_instance *instance, const char *name)
{
    return instance->look_up(instance->handle, name);
}

/* Returns a function that Vulkan 1.1 took over from VK_KHR_get_physical_device_properties2, under whichever
 * of its names may be used, or NULL. */
static void *function_of_1_1(const struct vulkan_instance *instance, bool is_1_1, const char *name,
                             const char *older_name)
{
    if (is_1_1)
        return function_of(instance, name);
    return instance->has_properties_2 ? function_of(instance, older_name) : NULL;
}

static void read_uuid(const struct vulkan_instance *instance, bool is_1_1, struct vulkan_device *device)
{
    static const uint8_t no_uuid[VULKAN_UUID_BYTES];
    void (*get)(vulkan_handle, struct vulkan_properties_2 *) = function_of_1_1(
        instance, is_1_1, "vkGetPhysicalDeviceProperties2", "vkGetPhysicalDeviceProperties2KHR");
    struct vulkan_id_properties ids = {.header.type = VULKAN_ID_PROPERTIES};

    if (!get || (!is_1_1 && !instance->has_ids))
        return;
    get(device->card, &(struct vulkan_properties_2){.header = {VULKAN_PROPERTIES_2, &ids}});
    memcpy(device->description.uuid, ids.device_uuid, sizeof device->description.uuid);
    device->description.has_uuid = memcmp(ids.device_uuid, no_uuid, sizeof no_uuid) != 0;
}

static bool tells_budget(const struct vulkan_instance *instance, vulkan_handle card)
{
    int (*list)(vulkan_handle, const char *, uint32_t *, struct vulkan_extension *) =
        function_of(instance, "vkEnumerateDeviceExtensionProperties");
    struct vulkan_extension *extensions = list ? map_pages(MOST_EXTENSIONS * sizeof *extensions) : NULL;
    uint32_t count = MOST_EXTENSIONS;
    bool found = false;

    if (!extensions)
        return false;
    if (list(card, NULL, &count, extensions) >= 0)
        for (uint32_t i = 0; i < count; i++)
            found |= strcmp(extensions[i].name, "VK_EXT_memory_budget") == 0;
    munmap(extensions, MOST_EXTENSIONS * sizeof *extensions);
    return found;
}

static void examine_card(const struct vulkan_card *card, struct vulkan_device *device)
{
    const struct vulkan_instance *instance = card->instance;
    void (*get_properties)(vulkan_handle, struct vulkan_properties *) =
        function_of(instance, "vkGetPhysicalDeviceProperties");
    void (*get_heaps)(vulkan_handle, struct vulkan_memory_properties *) =
        function_of(instance, "vkGetPhysicalDeviceMemoryProperties");
    struct device_description *description = &device->description;
    struct vulkan_properties properties = {0};
    struct vulkan_memory_properties memory = {0};
    uint64_t left;

    if (get_properties)
        get_properties(device->card, &properties);
    if (get_heaps)
        get_heaps(device->card, &memory);
    description->api = "vulkan";
    description->ordinal = card->ordinal;
    memcpy(description->name, properties.name, strnlen(properties.name, sizeof description->name - 1));
    /* Without a UUID, the platform and the ordinal tell the cards of a host apart. */
    memcpy(description->platform, description->name, sizeof description->platform);
    device->key = XXH3_64bits_withSeed(description->name, sizeof description->name, card->ordinal);
    vulkan_note_heaps(device, &memory, properties.vendor);
    bool is_1_1 = instance->is_1_1 && properties.api_version >= VULKAN_VERSION_1_1;
    read_uuid(instance, is_1_1, device);
    if (tells_budget(instance, device->card))
        device->read_budget = function_of_1_1(instance, is_1_1, "vkGetPhysicalDeviceMemoryProperties2",
                                              "vkGetPhysicalDeviceMemoryProperties2KHR");
    vulkan_read_budget(device, &description->budget, &left);
}

static void find_functions(const struct vulkan_instance *instance, vulkan_handle handle,
                           struct vulkan_device *device)
{
    vulkan_lookup *look_up = function_of(instance, "vkGetDeviceProcAddr");

    if (!look_up)
        return;
    device->measure_buffer = look_up(handle, "vkGetBufferMemoryRequirements");
    device->measure_image = look_up(handle, "vkGetImageMemoryRequirements");
    device->measure_plane = look_up(handle, "vkGetImageMemoryRequirements2KHR")
                                ?: look_up(handle, "vkGetImageMemoryRequirements2");
}

static void note_device(vulkan_handle card_handle, vulkan_handle handle)
{
    const struct vulkan_card *card = vulkan_card(card_handle);
    unsigned slot = card && card->instance->look_up ? slots_take(&slots, handle) : NO_SLOT;
    static bool has_told;

    if (slot != NO_SLOT) {
        devices[slot] = (struct vulkan_device){.card = card_handle, .dispatch_table = *(uintptr_t *)handle};
        examine_card(card, &devices[slot]);
        find_functions(card->instance, handle, &devices[slot]);
        __atomic_store_n(&devices[slot].is_complete, true, __ATOMIC_RELEASE);
    } else if (recorder_get() && !__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED)) {
        recorder_notice(true, "the card of a Vulkan device is not known, so what is bound in its memory is "
                              "not seen; its instance went past gputrace, or over 1,024 devices are live");
    }
}

int vulkan_create_device(struct call *call, vulkan_handle card, const void *request, const void *allocator,
                         vulkan_handle *device)
{
    int result = FORWARD(int, call, card, request, allocator, device);

    if (!result)
        note_device(card, *device);
    vulkan_created(call, KIND_VULKAN_DEVICE, result ? 0 : vulkan_device_id(vulkan_device(*device)), device,
                   result);
    return result;
}

void vulkan_destroy_device(struct call *call, vulkan_handle device, const void *allocator)
{
    unsigned slot = slots_find(&slots, device);

    if (slot != NO_SLOT)
        __atomic_store_n(&devices[slot].is_complete, false, __ATOMIC_RELAXED);
    slots_give_back(&slots, slot);
    call_releasing(call, KIND_VULKAN_DEVICE, device, 0);
    FORWARD_VOID(call, device, allocator);
    call_released(call, 0, EVENT_UNCHECKED);
}

const struct vulkan_device *vulkan_device(vulkan_handle handle)
{
    unsigned slot = slots_find(&slots, handle);

    return slot == NO_SLOT ? NULL : &devices[slot];
}

/* Another thread may be making a device just now. */
static bool is_ready(unsigned slot)
{
    return __atomic_load_n(&devices[slot].is_complete, __ATOMIC_ACQUIRE);
}

uint16_t vulkan_card_id(vulkan_handle card)
{
    for (unsigned slot = 0; slot < slots_reach(&slots); slot++)
        if (is_ready(slot) && devices[slot].card == card)
            return vulkan_device_id(&devices[slot]);
    return 0;
}

uint16_t vulkan_queue_id(vulkan_handle queue)
{
    for (unsigned slot = 0; slot < slots_reach(&slots); slot++)
        if (is_ready(slot) && devices[slot].dispatch_table == *(uintptr_t *)queue)
            return vulkan_device_id(&devices[slot]);
    return 0;
}

static void describe(uint64_t key, struct device_description *description)
{
    (void)key;
    *description = being_described->description;
}

uint16_t vulkan_device_id(const struct vulkan_device *device)
{
    if (!device)
        return 0;
    being_described = device;
    return device_id(device->key, describe);
}

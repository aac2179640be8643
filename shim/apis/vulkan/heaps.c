/* Which heaps are a card's own, how large they are, and what the program is told of them. */
#include "apis/vulkan/vulkan.h"

enum {
    NVIDIA = 0x10de,
};

static bool is_on_card(const struct vulkan_memory_properties *memory, uint32_t heap)
{
    return heap < memory->heap_count && heap < VULKAN_MOST_HEAPS &&
           (memory->heaps[heap].flags & VULKAN_HEAP_IS_DEVICE_LOCAL);
}

static uint32_t largest_heap_on_card(const struct vulkan_memory_properties *memory)
{
    uint32_t largest = 0;

    for (uint32_t heap = 0; heap < VULKAN_MOST_HEAPS; heap++)
        if (is_on_card(memory, heap) &&
            (!is_on_card(memory, largest) || memory->heaps[heap].size > memory->heaps[largest].size))
            largest = heap;
    return largest;
}

/* The part of a card that the host can reach is often a heap of its own. NVIDIA's driver counts that part in
 * the large heap as well, and the others do not. */
void vulkan_note_heaps(struct vulkan_device *device, const struct vulkan_memory_properties *memory,
                       uint32_t vendor)
{
    for (uint32_t type = 0; type < memory->type_count && type < VULKAN_MOST_MEMORY_TYPES; type++)
        device->host_types |= is_on_card(memory, memory->types[type].heap) ? 0 : 1U << type;
    for (uint32_t heap = 0; heap < VULKAN_MOST_HEAPS; heap++) {
        if (!is_on_card(memory, heap) || (vendor == NVIDIA && heap != largest_heap_on_card(memory)))
            continue;
        device->counted_heaps |= 1U << heap;
        device->description.capacity += memory->heaps[heap].size;
    }
}

static uint64_t least(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

bool vulkan_read_budget(const struct vulkan_device *device, uint64_t *budget, uint64_t *left)
{
    struct vulkan_budget heaps = {.header.type = VULKAN_BUDGET};

    if (!device || !device->read_budget)
        return false;
    device->read_budget(device->card,
                        &(struct vulkan_memory_properties_2){.header = {VULKAN_MEMORY_PROPERTIES_2, &heaps}});
    *budget = *left = 0;
    for (uint32_t heap = 0; heap < VULKAN_MOST_HEAPS; heap++) {
        if (!(device->counted_heaps >> heap & 1))
            continue;
        *budget += heaps.budgets[heap];
        *left += heaps.budgets[heap] - least(heaps.usages[heap], heaps.budgets[heap]);
    }
    return *budget != 0;
}

static void shrink_heaps(struct vulkan_memory_properties *memory)
{
    for (uint32_t heap = 0; heap < VULKAN_MOST_HEAPS; heap++)
        if (is_on_card(memory, heap))
            memory->heaps[heap].size = device_capacity(memory->heaps[heap].size);
}

/* All the heaps of the card draw on the one smaller device, so none may seem to have more room than that. */
static void shrink_budgets(vulkan_handle card, const struct vulkan_memory_properties *memory,
                           struct vulkan_budget *heaps)
{
    uint16_t id = vulkan_card_id(card);
    uint64_t room = id ? inject_room(id) : settings()->device_memory;

    for (uint32_t heap = 0; heap < VULKAN_MOST_HEAPS; heap++) {
        if (!is_on_card(memory, heap))
            continue;
        uint64_t real_room = heaps->budgets[heap] - least(heaps->usages[heap], heaps->budgets[heap]);
        heaps->budgets[heap] = least(heaps->budgets[heap], memory->heaps[heap].size);
        heaps->usages[heap] = heaps->budgets[heap] - least(least(room, real_room), heaps->budgets[heap]);
    }
}

void vulkan_get_heaps(struct call *call, vulkan_handle card, struct vulkan_memory_properties *memory)
{
    FORWARD_VOID(call, card, memory);
    if (settings()->device_memory)
        shrink_heaps(memory);
}

void vulkan_get_heaps_2(struct call *call, vulkan_handle card, struct vulkan_memory_properties_2 *memory)
{
    FORWARD_VOID(call, card, memory);
    if (!settings()->device_memory)
        return;
    struct vulkan_budget *budget = vulkan_extension_of(&memory->header, VULKAN_BUDGET);
    shrink_heaps(&memory->properties);
    if (budget)
        shrink_budgets(card, &memory->properties, budget);
}

/* Lookups by name, instances, and the cards that each lists. */
#include <string.h>

#include "apis/vulkan/slots.h"
#include "apis/vulkan/vulkan.h"
#include "loaded/segments.h"
#include "loaded/symbols.h"

static struct slots instance_slots, card_slots;
static struct vulkan_instance instances[MOST_SLOTS];
static struct vulkan_card cards[MOST_SLOTS];

/* The latest vkCreateInstance that a lookup gave this thread, and that lookup. A driver may keep the two in
 * different libraries. */
static __thread struct {
    void *create;
    vulkan_lookup *look_up;
} latest_source;

void *vulkan_look_up(struct call *call, vulkan_handle owner, const char *name)
{
    *call->errno_location = call->program_errno;
    void *found = ((vulkan_lookup *)call->real)(owner, name);
    call->program_errno = *call->errno_location;
    struct hook *hook = found ? hook_named(name) : NULL;

    if (!hook)
        return found;
    if (strcmp(name, "vkCreateInstance") == 0) {
        latest_source.create = found;
        latest_source.look_up = call->real;
    }
    return hook_substitute(hook, found);
}

int vulkan_negotiate(struct call *call, void *interface)
{
    return FORWARD_UNTIMED(call, interface);
}

/* Returns the lookup that serves the instances which the real function `create` makes, or NULL. */
static vulkan_lookup *lookup_beside(void *create)
{
    struct loaded_object library;

    if (latest_source.create == create)
        return latest_source.look_up;
    if (!object_containing(create, &library))
        return NULL;
    return object_address_of(&library, "vk_icdGetInstanceProcAddr")
               ?: object_address_of(&library, "vkGetInstanceProcAddr");
}

static bool enables(const struct vulkan_instance_request *request, const char *extension)
{
    for (uint32_t i = 0; i < request->extension_count; i++)
        if (strcmp(request->extensions[i], extension) == 0)
            return true;
    return false;
}

/* Many programs make an instance only to list the cards. So an instance begins no trace, and is recorded only
 * if there is one. */
int vulkan_create_instance(struct call *call, const struct vulkan_instance_request *request,
                           const void *allocator, vulkan_handle *instance)
{
    int result = FORWARD(int, call, request, allocator, instance);
    unsigned slot = result ? NO_SLOT : slots_take(&instance_slots, *instance);

    if (slot != NO_SLOT)
        instances[slot] = (struct vulkan_instance){
            .handle = *instance,
            .look_up = lookup_beside(call->real),
            .is_1_1 = request->application && request->application->api_version >= VULKAN_VERSION_1_1,
            .has_properties_2 = enables(request, "VK_KHR_get_physical_device_properties2"),
            .has_ids = enables(request, "VK_KHR_external_memory_capabilities") ||
                       enables(request, "VK_KHR_external_semaphore_capabilities") ||
                       enables(request, "VK_KHR_external_fence_capabilities")};
    if (recorder_if_started())
        vulkan_created(call, KIND_VULKAN_INSTANCE, 0, instance, result);
    return result;
}

static void forget_instance(unsigned slot)
{
    for (unsigned card = 0; slot != NO_SLOT && card < slots_reach(&card_slots); card++) {
        if (__atomic_load_n(&cards[card].instance, __ATOMIC_RELAXED) != &instances[slot])
            continue;
        __atomic_store_n(&cards[card].instance, NULL, __ATOMIC_RELAXED);
        slots_give_back(&card_slots, card);
    }
    slots_give_back(&instance_slots, slot);
}

void vulkan_destroy_instance(struct call *call, vulkan_handle instance, const void *allocator)
{
    forget_instance(slots_find(&instance_slots, instance));
    call_releasing(call, KIND_VULKAN_INSTANCE, recorder_if_started() ? instance : 0, 0);
    FORWARD_VOID(call, instance, allocator);
    call_released(call, 0, EVENT_UNCHECKED);
}

static void note_card(vulkan_handle instance, vulkan_handle card, unsigned ordinal)
{
    unsigned owner = slots_find(&instance_slots, instance);
    unsigned slot = owner == NO_SLOT ? NO_SLOT : slots_take(&card_slots, card);

    if (slot == NO_SLOT)
        return;
    __atomic_store_n(&cards[slot].ordinal, ordinal, __ATOMIC_RELAXED);
    __atomic_store_n(&cards[slot].instance, &instances[owner], __ATOMIC_RELEASE);
}

static bool has_listed(int result, const void *list)
{
    return list && (result == 0 || result == VULKAN_INCOMPLETE);
}

int vulkan_list_cards(struct call *call, vulkan_handle instance, uint32_t *count, vulkan_handle *listed)
{
    int result = FORWARD_UNTIMED(call, instance, count, listed);

    for (uint32_t i = 0; has_listed(result, listed) && i < *count; i++)
        note_card(instance, listed[i], i);
    return result;
}

/* A card that the plain list has shown keeps its number from there. */
int vulkan_list_groups(struct call *call, vulkan_handle instance, uint32_t *count,
                       struct vulkan_group *groups)
{
    int result = FORWARD_UNTIMED(call, instance, count, groups);
    unsigned ordinal = 0;

    for (uint32_t i = 0; has_listed(result, groups) && i < *count; i++)
        for (uint32_t member = 0; member < groups[i].count; member++, ordinal++)
            if (!vulkan_card(groups[i].members[member]))
                note_card(instance, groups[i].members[member], ordinal);
    return result;
}

const struct vulkan_card *vulkan_card(vulkan_handle handle)
{
    unsigned slot = slots_find(&card_slots, handle);

    return slot != NO_SLOT && __atomic_load_n(&cards[slot].instance, __ATOMIC_ACQUIRE) ? &cards[slot] : NULL;
}

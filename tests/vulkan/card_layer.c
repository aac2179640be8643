/* A layer that makes lavapipe look like a discrete card, for one instance and one device. The card has a heap
 * of 192 MiB and one of 64 MiB that the host can reach, and the host has one of 1 GiB. It has the UUID of the
 * simulated CUDA driver's first device, a budget that it enforces, and room for only 16 blocks. It survives
 * a second free. Like some real layers, it exports Vulkan's own names and is not linked with -Bsymbolic, so
 * it only works in a program that opens the loader itself. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

#define MIB ((VkDeviceSize)1 << 20)
#define NEXT(name) ((PFN_vk##name)next_instance_lookup(the_instance, "vk" #name))
#define NEXT_OF(device, name) ((PFN_vk##name)next_device_lookup(device, "vk" #name))

enum {
    HEAPS = 3,
    MOST_BLOCKS = 16,
};

static const VkDeviceSize sizes[HEAPS] = {192 * MIB, 1024 * MIB, 64 * MIB},
                          budgets[HEAPS] = {100 * MIB, 1024 * MIB, 60 * MIB};
static VkDeviceSize usages[HEAPS];
static struct block {
    VkDeviceMemory memory;
    VkDeviceSize size;
    uint32_t heap;
} blocks[MOST_BLOCKS];

static VkInstance the_instance;
static PFN_vkGetInstanceProcAddr next_instance_lookup;
static PFN_vkGetDeviceProcAddr next_device_lookup;
static PFN_vkGetPhysicalDeviceProperties2 next_get_properties;
static PFN_vkEnumerateDeviceExtensionProperties next_list_extensions;
static PFN_vkCreateDevice next_create_device;

static void *find_link(const void *request, VkStructureType type)
{
    VkLayerInstanceCreateInfo *link = (void *)((const VkBaseInStructure *)request)->pNext;

    while (link->sType != type || link->function != VK_LAYER_LINK_INFO)
        link = (void *)link->pNext;
    return link;
}

VkResult vkCreateInstance(const VkInstanceCreateInfo *request, const VkAllocationCallbacks *allocator,
                          VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link = find_link(request, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);

    next_instance_lookup = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = NEXT(CreateInstance)(request, allocator, instance);
    the_instance = *instance;
    next_get_properties = NEXT(GetPhysicalDeviceProperties2);
    next_list_extensions = NEXT(EnumerateDeviceExtensionProperties);
    next_create_device = NEXT(CreateDevice);
    return result;
}

VkResult vkCreateDevice(VkPhysicalDevice card, const VkDeviceCreateInfo *request,
                        const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *link = find_link(request, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);

    next_device_lookup = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    return next_create_device(card, request, allocator, device);
}

VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice card, const char *layer, uint32_t *count,
                                              VkExtensionProperties *extensions)
{
    uint32_t room = extensions ? *count : UINT32_MAX;
    VkResult result = next_list_extensions(card, layer, count, extensions);

    if (result || layer || *count == room)
        return result;
    if (extensions)
        extensions[*count] = (VkExtensionProperties){VK_EXT_MEMORY_BUDGET_EXTENSION_NAME, 1};
    ++*count;
    return result;
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice card, VkPhysicalDeviceProperties2 *properties)
{
    next_get_properties(card, properties);
    for (VkPhysicalDeviceIDProperties *ids = properties->pNext; ids; ids = ids->pNext)
        if (ids->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)
            memcpy(ids->deviceUUID, "simulated-gpu--", VK_UUID_SIZE);
}

void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice card, VkPhysicalDeviceMemoryProperties *memory)
{
    (void)card;
    memory->memoryTypeCount = memory->memoryHeapCount = HEAPS;
    for (uint32_t heap = 0; heap < HEAPS; heap++) {
        VkFlags local = heap != 1, visible = heap ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT : 0;
        memory->memoryTypes[heap] = (VkMemoryType){local | visible, heap};
        memory->memoryHeaps[heap] = (VkMemoryHeap){sizes[heap], local};
    }
}

static void get_memory_2(VkPhysicalDevice card, VkPhysicalDeviceMemoryProperties2 *memory)
{
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = memory->pNext;

    vkGetPhysicalDeviceMemoryProperties(card, &memory->memoryProperties);
    if (!budget)
        return;
    memcpy(budget->heapBudget, budgets, sizeof budgets);
    memcpy(budget->heapUsage, usages, sizeof usages);
}

static struct block *find_block(VkDeviceMemory memory)
{
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i].memory == memory)
            return &blocks[i];
    return NULL;
}

VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *request,
                          const VkAllocationCallbacks *allocator, VkDeviceMemory *memory)
{
    VkMemoryAllocateInfo real = *request;
    struct block *block = find_block(VK_NULL_HANDLE);
    uint32_t heap = request->memoryTypeIndex;

    if (!block)
        return VK_ERROR_TOO_MANY_OBJECTS;
    if (usages[heap] + real.allocationSize > budgets[heap])
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    real.memoryTypeIndex = 0;
    VkResult result = NEXT_OF(device, AllocateMemory)(device, &real, allocator, memory);
    if (!result) {
        *block = (struct block){*memory, real.allocationSize, heap};
        usages[heap] += block->size;
    }
    return result;
}

void vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator)
{
    struct block *block = memory ? find_block(memory) : NULL;

    if (!block)
        return;
    usages[block->heap] -= block->size;
    block->memory = VK_NULL_HANDLE;
    NEXT_OF(device, FreeMemory)(device, memory, allocator);
}

/* Buffers are never really destroyed, so that doing it twice is harmless. */
void vkDestroyBuffer(VkDevice device, VkBuffer buffer, const VkAllocationCallbacks *allocator)
{
    (void)device, (void)buffer, (void)allocator;
}

/* As AMD's drivers do, it finds out late that the card is too full. */
VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    (void)queue, (void)count, (void)batches, (void)fence;
    return usages[0] > 90 * MIB ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
}

#define OWN(function)                                                                                        \
    if (strcmp(name, #function) == 0)                                                                        \
    return (PFN_vkVoidFunction)function

PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name)
{
    OWN(vkGetDeviceProcAddr);
    OWN(vkAllocateMemory);
    OWN(vkFreeMemory);
    OWN(vkDestroyBuffer);
    OWN(vkQueueSubmit);
    return next_device_lookup(device, name);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
    OWN(vkGetInstanceProcAddr);
    OWN(vkGetDeviceProcAddr);
    OWN(vkCreateInstance);
    OWN(vkCreateDevice);
    OWN(vkEnumerateDeviceExtensionProperties);
    OWN(vkGetPhysicalDeviceProperties2);
    OWN(vkGetPhysicalDeviceMemoryProperties);
    if (strcmp(name, "vkGetPhysicalDeviceMemoryProperties2") == 0)
        return (PFN_vkVoidFunction)get_memory_2;
    return next_instance_lookup ? next_instance_lookup(instance, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = vkGetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = vkGetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}

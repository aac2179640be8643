/* A Vulkan library with one card, which does nothing but hand out handles. */
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define CREATOR(name, Owner, Request, Handle)                                                                \
    VkResult name(Owner owner, const Request *request, const VkAllocationCallbacks *allocator, Handle *made) \
    {                                                                                                        \
        *made = malloc(64);                                                                                  \
        return VK_SUCCESS;                                                                                   \
    }
#define DESTROYER(name, Handle)                                                                              \
    void name(VkDevice device, Handle handle, const VkAllocationCallbacks *allocator)                        \
    {                                                                                                        \
        free(handle);                                                                                        \
    }

CREATOR(vkCreateDevice, VkPhysicalDevice, VkDeviceCreateInfo, VkDevice)
CREATOR(vkAllocateMemory, VkDevice, VkMemoryAllocateInfo, VkDeviceMemory)
CREATOR(vkCreateBuffer, VkDevice, VkBufferCreateInfo, VkBuffer)
DESTROYER(vkFreeMemory, VkDeviceMemory)
DESTROYER(vkDestroyBuffer, VkBuffer)

VkResult vkCreateInstance(const VkInstanceCreateInfo *request, const VkAllocationCallbacks *allocator,
                          VkInstance *instance)
{
    *instance = malloc(64);
    return VK_SUCCESS;
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t *count, VkPhysicalDevice *cards)
{
    *count = 1;
    *cards = (VkPhysicalDevice)((char *)instance + 8);
    return VK_SUCCESS;
}

VkResult vkBindBufferMemory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset)
{
    return VK_SUCCESS;
}

void vkGetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *requirements)
{
    *requirements = (VkMemoryRequirements){64, 64, 1};
}

void vkCmdDispatch(VkCommandBuffer commands, uint32_t width, uint32_t height, uint32_t depth)
{
}

PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name)
{
    if (strcmp(name, "vkCmdDispatch") == 0)
        return (PFN_vkVoidFunction)vkCmdDispatch;
    return strcmp(name, "vkGetBufferMemoryRequirements") == 0
               ? (PFN_vkVoidFunction)vkGetBufferMemoryRequirements
               : NULL;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)vkGetDeviceProcAddr : NULL;
}

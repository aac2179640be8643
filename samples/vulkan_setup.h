/* The first Vulkan device, with one queue and one command buffer. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define MIB ((VkDeviceSize)1 << 20)

static VkInstance instance;
static VkPhysicalDevice card;
static VkDevice device;
static VkQueue queue;
static VkCommandPool command_pool;
static VkCommandBuffer commands;

static void check(VkResult result, const char *action)
{
    if (result < 0) {
        fprintf(stderr, "%s failed with Vulkan error %d\n", action, result);
        exit(1);
    }
}

static void open_device(void)
{
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                          .pApplicationInfo = &application};
    VkDeviceQueueCreateInfo queue_info = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                          .queueCount = 1,
                                          .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device_info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue_info};
    VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                         .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    uint32_t count = 1;

    check(vkCreateInstance(&instance_info, NULL, &instance), "making an instance");
    check(vkEnumeratePhysicalDevices(instance, &count, &card), "listing the devices");
    check(count ? vkCreateDevice(card, &device_info, NULL, &device) : VK_ERROR_INITIALIZATION_FAILED,
          "opening a device");
    vkGetDeviceQueue(device, 0, 0, &queue);
    check(vkCreateCommandPool(device, &pool_info, NULL, &command_pool), "making a command pool");
    VkCommandBufferAllocateInfo commands_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = command_pool,
                                                 .commandBufferCount = 1};
    check(vkAllocateCommandBuffers(device, &commands_info, &commands), "making a command buffer");
}

/* Returns a memory type on the card, which the first one need not be. */
static uint32_t local_memory_type(void)
{
    VkPhysicalDeviceMemoryProperties memory;
    uint32_t type = 0;

    vkGetPhysicalDeviceMemoryProperties(card, &memory);
    while (!(memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        type++;
    return type;
}

static void fill(VkBuffer buffer, uint32_t word)
{
    VkCommandBufferBeginInfo beginning = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkSubmitInfo work = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};

    check(vkBeginCommandBuffer(commands, &beginning), "recording");
    vkCmdFillBuffer(commands, buffer, 0, 4096, word);
    check(vkEndCommandBuffer(commands), "recording");
    check(vkQueueSubmit(queue, 1, &work, VK_NULL_HANDLE), "submitting");
    check(vkQueueWaitIdle(queue), "waiting");
}

static void close_device(void)
{
    vkDestroyCommandPool(device, command_pool, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}

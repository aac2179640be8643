/* Vulkan's functions, by each of the routes that a program can take. With LINKED they are the loader's
 * exports. Otherwise ROUTE is "exports" for a dlsym of each, "lookups" for the two GetProcAddr functions, or
 * the path of a driver that is to be used with no loader. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

// clang-format off
#define INSTANCE_FUNCTIONS(X) \
    X(DestroyInstance) X(EnumeratePhysicalDevices) X(CreateDevice) X(GetDeviceProcAddr) \
    X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceMemoryProperties2)
#define DEVICE_FUNCTIONS(X) \
    X(DestroyDevice) X(AllocateMemory) X(FreeMemory) X(CreateBuffer) X(DestroyBuffer) X(CreateImage) \
    X(DestroyImage) X(BindBufferMemory) X(BindBufferMemory2) X(BindImageMemory) X(BindImageMemory2) \
    X(GetBufferMemoryRequirements) X(GetImageMemoryRequirements) X(CreateImageView) X(DestroyImageView) \
    X(CreateBufferView) X(DestroyBufferView) X(CreateSampler) X(DestroySampler) X(CreateDescriptorPool) \
    X(DestroyDescriptorPool) X(CreateCommandPool) X(DestroyCommandPool) X(CreateQueryPool) X(DestroyQueryPool) \
    X(CreateFence) X(DestroyFence) X(CreateSemaphore) X(DestroySemaphore) X(CreateEvent) X(DestroyEvent) \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
    X(CreateComputePipelines) X(DestroyPipeline) X(GetDeviceQueue) X(QueueSubmit)
// clang-format on

static struct {
#define FIELD(name) PFN_vk##name name;
    FIELD(CreateInstance) FIELD(GetInstanceProcAddr) INSTANCE_FUNCTIONS(FIELD) DEVICE_FUNCTIONS(FIELD)
} vk;

#ifdef LINKED
#define FIND(name, lookup, owner) vk.name = vk##name;
#else
static void *library;
static bool takes_exports;

#define FIND(name, lookup, owner)                                                                            \
    vk.name = takes_exports ? (PFN_vk##name)dlsym(library, "vk" #name)                                       \
                            : (PFN_vk##name)vk.lookup(owner, "vk" #name);
#endif

#define FIND_FOR_INSTANCE(name) FIND(name, GetInstanceProcAddr, instance)
#define FIND_FOR_DEVICE(name) FIND(name, GetDeviceProcAddr, device)

static void find_first_functions(void)
{
#ifdef LINKED
    vk.GetInstanceProcAddr = vkGetInstanceProcAddr;
#else
    const char *route = getenv("ROUTE") ?: "lookups";
    bool is_past_loader = strchr(route, '.');

    takes_exports = strcmp(route, "exports") == 0;
    library = dlopen(is_past_loader ? route : "libvulkan.so.1", RTLD_NOW);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    vk.GetInstanceProcAddr =
        dlsym(library, is_past_loader ? "vk_icdGetInstanceProcAddr" : "vkGetInstanceProcAddr");
#endif
    FIND(CreateInstance, GetInstanceProcAddr, NULL)
}

static void find_instance_functions(__attribute__((unused)) VkInstance instance)
{
    INSTANCE_FUNCTIONS(FIND_FOR_INSTANCE)
}

static void find_device_functions(__attribute__((unused)) VkDevice device)
{
    DEVICE_FUNCTIONS(FIND_FOR_DEVICE)
}

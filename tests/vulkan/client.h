/* What the cases share. The helpers are macros, so that each call of Vulkan is on the case's own line. */
#include "routes.h"

#define KIB ((VkDeviceSize)1 << 10)
#define MIB ((VkDeviceSize)1 << 20)
#define INFO(name, type, ...) (&(Vk##name){.sType = VK_STRUCTURE_TYPE_##type, __VA_ARGS__})
#define NEW(type, create, info)                                                                              \
    ({                                                                                                       \
        type new_;                                                                                           \
        must(vk.create(device, info, NULL, &new_));                                                          \
        new_;                                                                                                \
    })
#define MEMORY_INFO(bytes, ...)                                                                              \
    INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = (bytes), __VA_ARGS__)
#define ALLOCATE(...) NEW(VkDeviceMemory, AllocateMemory, MEMORY_INFO(__VA_ARGS__))
#define BUFFER(bytes)                                                                                        \
    NEW(VkBuffer, CreateBuffer,                                                                              \
        INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = (bytes),                                          \
             .usage = VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT))
#define IMAGE(side)                                                                                          \
    NEW(VkImage, CreateImage,                                                                                \
        INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,                              \
             .format = VK_FORMAT_R8G8B8A8_UNORM, .extent = {side, side, 1}, .mipLevels = 1,                  \
             .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT, .usage = VK_IMAGE_USAGE_SAMPLED_BIT))
#define BOUND(bytes, memory, offset)                                                                         \
    ({                                                                                                       \
        VkBuffer bound_ = BUFFER(bytes);                                                                     \
        must(vk.BindBufferMemory(device, bound_, memory, offset));                                           \
        bound_;                                                                                              \
    })
#define FREE(memory) vk.FreeMemory(device, memory, NULL)
#define DESTROY(type, object) vk.Destroy##type(device, object, NULL)

static VkInstance instance;
static VkPhysicalDevice card;
static VkDevice device;

static void must(VkResult result)
{
    if (result < 0) {
        printf("error %d\n", result);
        exit(1);
    }
}

static void open_instance(void)
{
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkApplicationInfo *application =
        INFO(ApplicationInfo, APPLICATION_INFO,
             .apiVersion = getenv("VULKAN_1_0") ? VK_API_VERSION_1_0 : VK_API_VERSION_1_1);

    find_first_functions();
    must(vk.CreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application,
                                .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension),
                           NULL, &instance));
    find_instance_functions(instance);
    must(vk.EnumeratePhysicalDevices(instance, &(uint32_t){1}, &card));
}

static void open_device(void)
{
    const char *extension = VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME;
    VkDeviceQueueCreateInfo *queue = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                          .pQueuePriorities = &(float){1});

    must(vk.CreateDevice(card,
                         INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                              .pQueueCreateInfos = queue, .enabledExtensionCount = !getenv("VULKAN_1_0"),
                              .ppEnabledExtensionNames = &extension),
                         NULL, &device));
    find_device_functions(device);
}

static void set_name(VkObjectType type, void *object, const char *name)
{
    PFN_vkSetDebugUtilsObjectNameEXT set =
        (void *)vk.GetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT");

    must(set(device, INFO(DebugUtilsObjectNameInfoEXT, DEBUG_UTILS_OBJECT_NAME_INFO_EXT, .objectType = type,
                          .objectHandle = (uintptr_t)object, .pObjectName = name)));
}

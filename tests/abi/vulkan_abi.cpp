/* Compiles the shim's Vulkan declarations against Khronos's headers. A mismatch fails the build. */
#include <cstddef>
#include <type_traits>
#include <vulkan/vk_icd.h>
#include <vulkan/vk_layer.h>

#include "apis/vulkan/types.h"

#define SAME(ours, theirs) static_assert((long)(ours) == (long)(theirs), #ours);
#define WHOLE(ours, theirs) SAME(sizeof(ours), sizeof(theirs))
#define FIELD(ours, field, theirs, member)                                                                   \
    SAME(offsetof(ours, field), offsetof(theirs, member)) SAME(sizeof(ours::field), sizeof(theirs::member))

// clang-format off
SAME(VULKAN_INCOMPLETE, VK_INCOMPLETE)
SAME(VULKAN_OUT_OF_HOST_MEMORY, VK_ERROR_OUT_OF_HOST_MEMORY)
SAME(VULKAN_OUT_OF_DEVICE_MEMORY, VK_ERROR_OUT_OF_DEVICE_MEMORY)
SAME(VULKAN_INITIALIZATION_FAILED, VK_ERROR_INITIALIZATION_FAILED)
SAME(VULKAN_VERSION_1_1, VK_API_VERSION_1_1)
SAME(VULKAN_HEAP_IS_DEVICE_LOCAL, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
SAME(VULKAN_PROPERTIES_2, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2)
SAME(VULKAN_MEMORY_PROPERTIES_2, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2)
SAME(VULKAN_ID_PROPERTIES, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)
SAME(VULKAN_IMPORT_FD, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR)
SAME(VULKAN_IMAGE_QUERY, VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2)
SAME(VULKAN_REQUIREMENTS_2, VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2)
SAME(VULKAN_BIND_PLANE, VK_STRUCTURE_TYPE_BIND_IMAGE_PLANE_MEMORY_INFO)
SAME(VULKAN_PLANE_QUERY, VK_STRUCTURE_TYPE_IMAGE_PLANE_MEMORY_REQUIREMENTS_INFO)
SAME(VULKAN_IMPORT_HOST_POINTER, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT)
SAME(VULKAN_BUDGET, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)

FIELD(vulkan_header, type, VkBaseOutStructure, sType)
FIELD(vulkan_header, next, VkBaseOutStructure, pNext)
FIELD(vulkan_application, api_version, VkApplicationInfo, apiVersion)
FIELD(vulkan_instance_request, application, VkInstanceCreateInfo, pApplicationInfo)
FIELD(vulkan_instance_request, extension_count, VkInstanceCreateInfo, enabledExtensionCount)
FIELD(vulkan_instance_request, extensions, VkInstanceCreateInfo, ppEnabledExtensionNames)
WHOLE(vulkan_extension, VkExtensionProperties)
FIELD(vulkan_extension, name, VkExtensionProperties, extensionName)
WHOLE(vulkan_group, VkPhysicalDeviceGroupProperties)
FIELD(vulkan_group, count, VkPhysicalDeviceGroupProperties, physicalDeviceCount)
FIELD(vulkan_group, members, VkPhysicalDeviceGroupProperties, physicalDevices)
FIELD(vulkan_properties, api_version, VkPhysicalDeviceProperties, apiVersion)
FIELD(vulkan_properties, vendor, VkPhysicalDeviceProperties, vendorID)
FIELD(vulkan_properties, name, VkPhysicalDeviceProperties, deviceName)
FIELD(vulkan_properties_2, properties, VkPhysicalDeviceProperties2, properties)
WHOLE(vulkan_id_properties, VkPhysicalDeviceIDProperties)
FIELD(vulkan_id_properties, device_uuid, VkPhysicalDeviceIDProperties, deviceUUID)
FIELD(vulkan_memory_type, heap, VkMemoryType, heapIndex)
FIELD(vulkan_heap, size, VkMemoryHeap, size)
FIELD(vulkan_heap, flags, VkMemoryHeap, flags)
FIELD(vulkan_memory_properties, type_count, VkPhysicalDeviceMemoryProperties, memoryTypeCount)
FIELD(vulkan_memory_properties, types, VkPhysicalDeviceMemoryProperties, memoryTypes)
FIELD(vulkan_memory_properties, heap_count, VkPhysicalDeviceMemoryProperties, memoryHeapCount)
FIELD(vulkan_memory_properties, heaps, VkPhysicalDeviceMemoryProperties, memoryHeaps)
FIELD(vulkan_memory_properties_2, properties, VkPhysicalDeviceMemoryProperties2, memoryProperties)
FIELD(vulkan_budget, budgets, VkPhysicalDeviceMemoryBudgetPropertiesEXT, heapBudget)
FIELD(vulkan_budget, usages, VkPhysicalDeviceMemoryBudgetPropertiesEXT, heapUsage)
FIELD(vulkan_memory_request, size, VkMemoryAllocateInfo, allocationSize)
FIELD(vulkan_memory_request, memory_type, VkMemoryAllocateInfo, memoryTypeIndex)
FIELD(vulkan_import, handle_type, VkImportMemoryFdInfoKHR, handleType)
FIELD(vulkan_import, handle_type, VkImportMemoryHostPointerInfoEXT, handleType)
FIELD(vulkan_requirements, size, VkMemoryRequirements, size)
FIELD(vulkan_requirements_2, requirements, VkMemoryRequirements2, memoryRequirements)
FIELD(vulkan_image_query, image, VkImageMemoryRequirementsInfo2, image)
FIELD(vulkan_plane, aspect, VkBindImagePlaneMemoryInfo, planeAspect)
FIELD(vulkan_plane, aspect, VkImagePlaneMemoryRequirementsInfo, planeAspect)
WHOLE(vulkan_bind, VkBindBufferMemoryInfo)
WHOLE(vulkan_bind, VkBindImageMemoryInfo)
FIELD(vulkan_bind, resource, VkBindBufferMemoryInfo, buffer)
FIELD(vulkan_bind, resource, VkBindImageMemoryInfo, image)
FIELD(vulkan_bind, memory, VkBindBufferMemoryInfo, memory)
FIELD(vulkan_bind, memory, VkBindImageMemoryInfo, memory)
FIELD(vulkan_bind, offset, VkBindBufferMemoryInfo, memoryOffset)
FIELD(vulkan_bind, offset, VkBindImageMemoryInfo, memoryOffset)
FIELD(vulkan_object_name, object_type, VkDebugUtilsObjectNameInfoEXT, objectType)
FIELD(vulkan_object_name, object, VkDebugUtilsObjectNameInfoEXT, objectHandle)
FIELD(vulkan_object_name, name, VkDebugUtilsObjectNameInfoEXT, pObjectName)
FIELD(vulkan_object_name, object_type, VkDebugMarkerObjectNameInfoEXT, objectType)
FIELD(vulkan_object_name, object, VkDebugMarkerObjectNameInfoEXT, object)
FIELD(vulkan_object_name, name, VkDebugMarkerObjectNameInfoEXT, pObjectName)

#define VK_OBJECT_TYPE_MEMORY VK_OBJECT_TYPE_DEVICE_MEMORY
#define VK_DEBUG_REPORT_OBJECT_TYPE_MEMORY_EXT VK_DEBUG_REPORT_OBJECT_TYPE_DEVICE_MEMORY_EXT
#define KIND(name, noun, free_function, traits, object_type, marker_type) \
    SAME(object_type, VK_OBJECT_TYPE_##name) SAME(marker_type, VK_DEBUG_REPORT_OBJECT_TYPE_##name##_EXT) \
    static_assert(std::is_function_v<decltype(free_function)>);
#include "apis/vulkan/kinds.def"
// clang-format on

/* A handle is a pointer in the headers and a number in the shim, so the two are compared by their sizes. */
template <typename Type>
constexpr size_t size_of = sizeof(std::conditional_t<std::is_void_v<Type>, char, Type>);

template <typename Result, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool agree(Result (*)(Ours...), TheirResult (*)(Theirs...))
{
    return size_of<Result> == size_of<TheirResult> && ((sizeof(Ours) == sizeof(Theirs)) && ...);
}

#define VULKAN(symbol, wrapper, type, ...)                                                                   \
    static_assert(agree((type(*)(__VA_ARGS__)) nullptr, (decltype(&symbol))nullptr), #symbol);
#include "apis/vulkan/symbols.def"

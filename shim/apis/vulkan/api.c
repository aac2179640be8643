/* Vulkan as link/ and the trace know it. */
#include "apis/vulkan/vulkan.h"
#include "loaded/symbols.h"

static struct kind kinds[] = {
#define KIND(name, noun, free_function, traits_, ...)                                                        \
    [KIND_VULKAN_##name] = {"VULKAN_" #name, "Vulkan", noun, #free_function, .traits = (traits_)},
#include "apis/vulkan/kinds.def"
#undef KIND
};

/* A row's wrapper is a function and the arguments that come before the symbol's own. */
#define PLAIN(function) (function, call)
#define WITH_KIND(function, kind) (function, call, KIND_VULKAN_##kind)
#define SPREAD(...) __VA_ARGS__
#define APPLY(...) APPLY_(__VA_ARGS__)
#define APPLY_(function, ...) function(__VA_ARGS__)

#define VULKAN(symbol, wrapper, type, ...)                                                                   \
    static inline type symbol##_wrapper(struct call *call, PARAMETERS(__VA_ARGS__))                          \
    {                                                                                                        \
        return APPLY(SPREAD wrapper, ARGUMENTS(__VA_ARGS__));                                                \
    }
#include "apis/vulkan/symbols.def"
#undef VULKAN

#define VULKAN(symbol, wrapper, ...)                                                                         \
    HOOK(symbol, symbol, LAYER_SOLE, UNVERSIONED, "", symbol##_wrapper, __VA_ARGS__)

#define API_SYMBOLS "apis/vulkan/symbols.def"
#define API_KINDS kinds
#define WITHOUT_DRIVER(type, last_argument)                                                                  \
    (type)(intptr_t)(__builtin_types_compatible_p(type, int) ? VULKAN_INITIALIZATION_FAILED : 0)
#include "calls/entry_points.h"

static bool is_loader(const struct loaded_object *object)
{
    return library_is_named(object->name, "libvulkan");
}

/* The loader finds its drivers and layers this way, and the program's calls have been seen before they reach
 * those. A loader under another name shows by its exports. */
static bool is_vendor_lookup(const struct hook *hook, const struct loaded_object *caller,
                             const struct loaded_object *owner)
{
    (void)hook;
    if (is_loader(owner) || owner->dynamic == caller->dynamic)
        return false;
    return is_loader(caller) || (object_find(caller, "vkEnumerateInstanceLayerProperties", NULL) &&
                                 !object_find(owner, "vkCmdDispatch", NULL));
}

const struct api vulkan_api = {
    API_HOOKS,
    .prefix = "vk",
    .libraries = (const char *const[]){"libvulkan", NULL},
    .driver_symbol = "vk_icdGetInstanceProcAddr",
    .is_vendor_lookup = is_vendor_lookup,
    .namesake = "vkGetInstanceProcAddr",
};

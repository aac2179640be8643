/* OpenCL as link/ and the trace know it. */
#include <string.h>

#include "apis/opencl/opencl.h"
#include "loaded/symbols.h"

static const char *view_noun(const char *call)
{
    if (strcmp(call, "clCreateSubBuffer") == 0)
        return "sub-buffer";
    if (strcmp(call, "clCreateImage") == 0 || strcmp(call, "clCreateImageWithProperties") == 0)
        return "image";
    return "";
}

#define KIND(name, noun, free_function, traits, ...)                                                         \
    [KIND_OPENCL_##name] = {"OPENCL_" #name, "OpenCL", noun, free_function, traits, .known = {0}, __VA_ARGS__}

/* Baselines and traces of format 1 know these by their names and traits. */
static struct kind kinds[] = {
    KIND(MEMORY, "block", "clReleaseMemObject", TRAIT_TRUSTED, .view_noun = view_noun),
    KIND(SVM, "block", "clSVMFree", TRAIT_ADDRESSED),
    KIND(USM, "block", "clMemFreeINTEL", TRAIT_ADDRESSED),
    KIND(CONTEXT, "context", "clReleaseContext", TRAIT_OBJECT | TRAIT_CONTEXT),
    KIND(QUEUE, "queue", "clReleaseCommandQueue", TRAIT_OBJECT | TRAIT_STREAM),
    KIND(PROGRAM, "program", "clReleaseProgram", TRAIT_OBJECT | TRAIT_COMPILED),
    KIND(KERNEL, "kernel", "clReleaseKernel", TRAIT_OBJECT | TRAIT_COMPILED),
    /* Programs pass events around at every command, and a report only ever tells where one was made. */
    KIND(EVENT, "event", "clReleaseEvent", TRAIT_OBJECT, .has_stack_only_at_creation = true),
};

uint8_t opencl_kind_id(enum opencl_kind kind)
{
    return (uint8_t)__atomic_load_n(&kinds[kind].known.id, __ATOMIC_RELAXED);
}

/* The bodies of the templates that symbols.def describes. The last argument is always argument_1. */

#define CUSTOM(type, implementation, ...) return implementation(call, ARGUMENTS(__VA_ARGS__))
#define RETAIN(type, kind, ...) return opencl_retain(call, kind, argument_1)
#define RELEASE(type, kind, ...) return opencl_release(call, kind, argument_1)

#define CREATE(type, kind, ...)                                                                              \
    OPENCL_STATUS(argument_1);                                                                               \
    type object = FORWARD(type, call, ARGUMENTS(__VA_ARGS__));                                               \
    opencl_object_created(call, kind, object, *argument_1);                                                  \
    return object

/* Makes the call, and leaves its result in `status`. */
#define FORWARD_COMMAND(type, ...)                                                                           \
    type status = FORWARD(type, call, ARGUMENTS(__VA_ARGS__));                                               \
    opencl_enqueued(call, FIRST_ARGUMENT(__VA_ARGS__), MEMORY_AMONG(ARGUMENTS(__VA_ARGS__), 0), argument_1,  \
                    status)

#define ENQUEUE(type, kind, ...)                                                                             \
    FORWARD_COMMAND(type, __VA_ARGS__);                                                                      \
    return status

#define READ(type, kind, ...)                                                                                \
    FORWARD_COMMAND(type, __VA_ARGS__);                                                                      \
    if (status == CL_SUCCESS)                                                                                \
        call_read_back(call);                                                                                \
    return status

#define LAUNCH(type, kind, ...)                                                                              \
    type status = FORWARD(type, call, ARGUMENTS(__VA_ARGS__));                                               \
    opencl_enqueued(call, FIRST_ARGUMENT(__VA_ARGS__), NULL, argument_1, status);                            \
    if (status == CL_SUCCESS)                                                                                \
        call_launched(call);                                                                                 \
    return status

/* The command's memory object, which comes right after its queue if it has one. */
#define MEMORY_AMONG(...) MEMORY_AMONG_(__VA_ARGS__)
#define MEMORY_AMONG_(queue, second, ...) _Generic((second), cl_mem : (second), default : NULL)

#define OPENCL(symbol, version, template, detail, type, ...)                                                 \
    static inline type symbol##_wrapper(struct call *call, PARAMETERS(__VA_ARGS__))                          \
    {                                                                                                        \
        template(type, detail, __VA_ARGS__);                                                                 \
    }
#include "apis/opencl/symbols.def"
#undef OPENCL

/* A call either returns its error, or returns NULL and stores the error through its last argument. */
static intptr_t refuse(bool returns_status, cl_int *status)
{
    if (status)
        *status = CL_INVALID_OPERATION;
    return returns_status ? CL_INVALID_OPERATION : 0;
}

#define STATUS_OUTPUT(argument) _Generic((argument), cl_int * : (argument), default : NULL)

#define OPENCL(symbol, version, template, detail, ...)                                                       \
    HOOK(symbol, symbol, LAYER_SOLE, VERSIONED, version, symbol##_wrapper, __VA_ARGS__)

#define API_SYMBOLS "apis/opencl/symbols.def"
#define API_KINDS kinds
#define WITHOUT_DRIVER(type, last_argument)                                                                  \
    (type) refuse(__builtin_types_compatible_p(type, cl_int), STATUS_OUTPUT(last_argument))
#include "calls/entry_points.h"

/* A loader finds its vendors' libraries this way, and compares what it gets. A loader always has
 * clGetPlatformIDs, and a vendor's library may lack it. */
static bool is_vendor_lookup(const struct hook *hook, const struct loaded_object *caller,
                             const struct loaded_object *owner)
{
    if (hook != &hooks[HOOK_clGetExtensionFunctionAddress] &&
        hook != &hooks[HOOK_clGetExtensionFunctionAddressForPlatform])
        return false;
    return object_find(caller, "clGetPlatformIDs", NULL) || !object_find(owner, "clGetPlatformIDs", NULL);
}

const struct api opencl_api = {
    API_HOOKS,
    .prefix = "cl",
    .libraries = (const char *const[]){"libOpenCL", NULL},
    .driver_symbol = "clIcdGetPlatformIDsKHR",
    .is_vendor_lookup = is_vendor_lookup,
};

/* The entry points, expanded from the table of symbols.
 *
 * Exports carry a non-default symbol version. That binds linked callers, yet hides the name from dlsym, so a
 * program that probes for a driver does not find one in the shim. Callers with no version bind to the first
 * version in exports.map. */
#include "api/cuda.h"
#include "api/opencl.h"

#define CUSTOM(type, implementation, ...) type result = implementation(&call, ARGUMENTS(__VA_ARGS__))
#define NO_RESULT(type, implementation, ...) implementation(&call, ARGUMENTS(__VA_ARGS__))
#define CREATE(type, kind, ...)                                                                              \
    OPENCL_STATUS(argument_1);                                                                               \
    type result = FORWARD(type, &call, ARGUMENTS(__VA_ARGS__));                                              \
    opencl_object_created(&call, kind, result, *argument_1)
#define RETAIN(type, kind, ...) type result = opencl_retain(&call, kind, argument_1)
#define RELEASE(type, kind, ...) type result = opencl_release(&call, kind, argument_1)
#define ENQUEUE(type, kind, ...)                                                                             \
    type result = FORWARD(type, &call, ARGUMENTS(__VA_ARGS__));                                              \
    opencl_enqueued(&call, FIRST_ARGUMENT(__VA_ARGS__), MEMORY_AMONG(ARGUMENTS(__VA_ARGS__), 0), argument_1, \
                    result)

/* The command's memory object, which comes right after its queue if it has one. */
#define MEMORY_AMONG(...) MEMORY_AMONG_(__VA_ARGS__)
#define MEMORY_AMONG_(queue, second, ...) _Generic((second), cl_mem : (second), default : NULL)

#define RESULT_CUSTOM result
#define RESULT_NO_RESULT
#define RESULT_CREATE result
#define RESULT_RETAIN result
#define RESULT_RELEASE result
#define RESULT_ENQUEUE result

/* With no library behind it an entry point is only reached by a weak reference, which gets a clean error. */
#define MISSING_CUSTOM(type, status) (type) _Generic((type)0, int : (status), default : 0)
#define MISSING_NO_RESULT(type, status)
#define MISSING_CREATE MISSING_CUSTOM
#define MISSING_RETAIN MISSING_CUSTOM
#define MISSING_RELEASE MISSING_CUSTOM
#define MISSING_ENQUEUE MISSING_CUSTOM

#define STATUS_OUTPUT(last) _Generic((last), cl_int * : (last), default : (cl_int *)NULL)

/* An entry point only names itself and its caller's frame, and leaves the work to the symbol's one body. */
#define BODY(symbol, name, layer, missing, template, detail, type, ...)                                      \
    static __attribute__((noinline))                                                                         \
    type symbol##_body(PARAMETERS(__VA_ARGS__), unsigned entry, void *const *frame)                          \
    {                                                                                                        \
        struct call call;                                                                                    \
        if (!call_begin(&call, HOOK_##symbol, CALL_##name, layer, entry, frame)) {                           \
            if (call.real)                                                                                   \
                return ((type(*)(__VA_ARGS__))call.real)(ARGUMENTS(__VA_ARGS__));                            \
            if (layer == LAYER_OPENCL && STATUS_OUTPUT(argument_1))                                          \
                *STATUS_OUTPUT(argument_1) = missing;                                                        \
            return MISSING_##template(type, missing);                                                        \
        }                                                                                                    \
        template(type, detail, __VA_ARGS__);                                                                 \
        call_end(&call);                                                                                     \
        return RESULT_##template;                                                                            \
    }

#define ENTRY(symbol, entry, type, ...)                                                                      \
    type symbol##_##entry(PARAMETERS(__VA_ARGS__))                                                           \
    {                                                                                                        \
        return symbol##_body(ARGUMENTS(__VA_ARGS__), entry, __builtin_frame_address(0));                     \
    }

#define VISIBLE __attribute__((visibility("default")))
#define EXPORT(symbol, entry, version) __asm__(".symver " #symbol "_" #entry ", " #symbol "@" version);

#define LATER_ENTRIES(symbol, ...)                                                                           \
    static ENTRY(symbol, 4, __VA_ARGS__) static ENTRY(symbol, 5, __VA_ARGS__) static ENTRY(                  \
        symbol, 6, __VA_ARGS__) static ENTRY(symbol, 7, __VA_ARGS__)

#define ENTRIES(linkage, symbol, ...)                                                                        \
    VISIBLE ENTRY(symbol, 0, __VA_ARGS__) EXPORT(symbol, 0, "GPUTRACE") linkage ENTRY(symbol, 1,             \
                                                                                      __VA_ARGS__)           \
    linkage ENTRY(symbol, 2, __VA_ARGS__)                                                                    \
    linkage ENTRY(symbol, 3, __VA_ARGS__) LATER_ENTRIES(symbol, __VA_ARGS__)

#define DRIVER(symbol, name, since, implementation, ...)                                                     \
    BODY(symbol, name, LAYER_DRIVER, CUDA_NOT_INITIALIZED, CUSTOM, implementation, int, __VA_ARGS__)         \
    ENTRIES(static, symbol, int, __VA_ARGS__)

#define RUNTIME(symbol, name, implementation, ...)                                                           \
    BODY(symbol, name, LAYER_RUNTIME, CUDA_NOT_INITIALIZED, CUSTOM, implementation, int, __VA_ARGS__)        \
    ENTRIES(VISIBLE, symbol, int, __VA_ARGS__)                                                               \
    EXPORT(symbol, 1, "libcudart.so.11.0")                                                                   \
    EXPORT(symbol, 2, "libcudart.so.12") EXPORT(symbol, 3, "libcudart.so.13")

#define OPENCL(symbol, version, template, detail, type, ...)                                                 \
    BODY(symbol, symbol, LAYER_OPENCL, CL_INVALID_OPERATION, template, detail, type, __VA_ARGS__)            \
    ENTRIES(static, symbol, type, __VA_ARGS__) EXPORT(symbol, 0, version)

#include "api/symbols.def"
#undef DRIVER
#undef RUNTIME
#undef OPENCL

/* Code, not a table: a thousand pointers to relocate would be paid by every process at start-up. */
void *hook_entry(enum hook hook, unsigned entry)
{
    switch (hook) {
#define DRIVER(symbol, ...)                                                                                  \
    case HOOK_##symbol:                                                                                      \
        return (void *[ENTRY_COUNT]){NULL,       symbol##_1, symbol##_2, symbol##_3,                         \
                                     symbol##_4, symbol##_5, symbol##_6, symbol##_7}[entry];
#define RUNTIME DRIVER
#define OPENCL DRIVER
#include "api/symbols.def"
    default:
        return NULL;
    }
}

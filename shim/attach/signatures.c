/* Works out from the parameter types in the shim's table where each argument is, and what it points to. */
#include "attach/signatures.h"

#include <glib.h>

#include "api/calls.h"
#include "api/cuda_types.h"
#include "api/opencl_types.h"
#include "link/rows.h"

_Static_assert((int)FUNCTION_COUNT <= (int)MOST_FUNCTIONS, "a cookie holds the function's number");

enum {
    /* The ABI passes anything larger on the stack. */
    LARGEST_IN_REGISTERS = 16,
    HANDLE_ARRAY = MOST_POINTEE_BYTES,
};

struct parameter {
    uint16_t size, pointee_bytes;
};

/* Every type that shim/api/ reads or writes through; any other pointer is a mere number to it. The only
 * `const void *` that it reads is a sub-buffer's region. */
// clang-format off
#define TO(type) type *: sizeof(type)
#define POINTEE_BYTES(type) _Generic(*(type *)NULL, \
    TO(cuda_handle), TO(struct cuda_pitched), TO(struct cuda_allocation_node), TO(struct cuda_node), \
    TO(struct cuda_instantiation), TO(const struct cuda_array), TO(const struct cuda_array_3d), \
    TO(const struct cuda_channels), TO(const struct cuda_physical), TO(const struct cuda_location), \
    TO(cl_int), TO(cl_uint), TO(cl_event), TO(const cl_image_format), TO(const cl_image_desc), \
    const void *: sizeof(cl_buffer_region), cl_kernel *: HANDLE_ARRAY, void **: HANDLE_ARRAY, default: 0)
#define AS_DESCRIPTION(type, number) {sizeof(type), POINTEE_BYTES(type)}
// clang-format on

static const struct row {
    const char *symbol;
    enum news news;
    struct parameter parameters[ARGUMENT_WORDS + 1];
} rows[FUNCTION_COUNT] = {
#define ROW(symbol, news, ...) {#symbol, NEWS_##news, {EACH(AS_DESCRIPTION, __VA_ARGS__)}},
#define DRIVER(symbol, call, since, implementation, ...) ROW(symbol, NONE, __VA_ARGS__)
#define RUNTIME(symbol, call, implementation, ...) ROW(symbol, NONE, __VA_ARGS__)
#define OPENCL(symbol, version, template, detail, type, ...) ROW(symbol, NONE, __VA_ARGS__)
#include "api/symbols.def"
    OVERHEARD(ROW)};

/* The shim wraps these only to change their answers. */
static bool makes_no_event(unsigned function)
{
    switch (function < HOOK_COUNT ? hooks[function].call : CALL_NONE) {
    case CALL_cuGetProcAddress:
    case CALL_cuMemGetInfo:
    case CALL_cuDeviceTotalMem:
    case CALL_cudaMemGetInfo:
    case CALL_clGetExtensionFunctionAddress:
    case CALL_clGetExtensionFunctionAddressForPlatform:
    case CALL_clGetDeviceInfo:
        return true;
    default:
        return false;
    }
}

static void derive(unsigned function, struct signature *signature)
{
    const struct row *row = &rows[function];
    struct capture_plan *plan = &signature->plan;
    unsigned next_register = 0, next_on_stack = REGISTER_WORDS, offset = 0;

    *signature = (struct signature){row->symbol, row->news, .plan.wants_stack = function < HOOK_COUNT};
    for (const struct parameter *parameter = row->parameters; parameter->size; parameter++) {
        bool in_register = parameter->size <= LARGEST_IN_REGISTERS && next_register < REGISTER_WORDS;
        unsigned *next = in_register ? &next_register : &next_on_stack, word = *next;
        unsigned bytes = parameter->pointee_bytes;

        *next += (parameter->size + 7) / 8;
        signature->parameter_count++;
        if (!bytes)
            continue;
        g_assert(plan->pointee_count < MOST_POINTEES && offset <= MOST_POINTEE_OFFSET);
        plan->pointees[plan->pointee_count++] = (struct pointee){word, offset, bytes, bytes == HANDLE_ARRAY};
        offset += (bytes + 7) / 8 * 8;
    }
    g_assert(next_on_stack <= ARGUMENT_WORDS);
}

const struct signature *signature_of(unsigned function)
{
    static struct signature signatures[FUNCTION_COUNT];

    if (!signatures[function].symbol)
        derive(function, &signatures[function]);
    return &signatures[function];
}

unsigned function_named(const char *symbol)
{
    unsigned function = 0;

    while (function < FUNCTION_COUNT && strcmp(rows[function].symbol, symbol) != 0)
        function++;
    return makes_no_event(function) ? FUNCTION_COUNT : function;
}

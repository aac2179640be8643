/* TensorFlow's pool on each device. It opens the driver and looks for cuInit before it makes any of them. */
#include "loaded/symbols.h"
#include "pools/attach.h"
#include "pools/bfc.h"
#include "pools/original.h"

/* Pools of pinned memory have the base class, and so another table. */
#define DEVICE_POOL_TABLE "_ZTVN10tensorflow15GPUBFCAllocatorE"

static struct bfc_framework tensorflow = {.pool = POOL("TensorFlow", "tensor")};

static struct code_range range_of(const struct loaded_object *object, const char *name)
{
    const ElfW(Sym) *symbol = object_find(object, name, NULL);

    return symbol ? (struct code_range){object->base + symbol->st_value, symbol->st_size}
                  : (struct code_range){0};
}

void *tensorflow_found(void *function, const void *caller)
{
    static const char *const names[] = {BFC_SYMBOLS};
    struct code_range functions[BFC_SYMBOL_COUNT];
    struct loaded_object object;

    (void)function;
    if (!object_containing(caller, &object) || !library_is_named(object.name, "libtensorflow_framework") ||
        !attaching_is_allowed())
        return NULL;
    for (size_t i = 0; i < BFC_SYMBOL_COUNT; i++)
        functions[i] = range_of(&object, names[i]);
    bfc_attach(&tensorflow, &object, range_of(&object, DEVICE_POOL_TABLE), functions);
    return NULL;
}

/* Every operation and every tf.function is run by this call of TensorFlow's C API. Only a caller that asks
 * for TensorFlow's own version of the name gets ours, so dlsym never finds it. */
__attribute__((visibility("default"))) void tensorflow_execute_0(void *operation, void *results, int *count,
                                                                 void *status);
__asm__(".symver tensorflow_execute_0, TFE_Execute@tensorflow");

void tensorflow_execute_0(void *operation, void *results, int *count, void *status)
{
    static struct original original;
    __typeof__(tensorflow_execute_0) *execute =
        original_for(&original, "TFE_Execute", __builtin_return_address(0));
    uint64_t *ticket = waiters_enter(&tensorflow.waiters, &tensorflow.pool, __builtin_frame_address(0));

    execute(operation, results, count, status);
    waiters_leave(ticket);
}

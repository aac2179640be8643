/* CuPy's memory pools. Every array's memory comes from a pool's `malloc` method, and goes back when its
 * PooledMemory object dies, so the shim takes the place of those C functions. CuPy's own MemoryHook is set
 * for one thread at a time and makes each call several times as slow, so it is left to the program.
 *
 * Python calls everything here, with the GIL held. */
#include "apis/cuda/cuda.h"
#include "link/rebind.h"
#include "loaded/segments.h"
#include "pools/attach.h"
#include "pools/python_objects.h"

#define MODULE_PATH "/cupy/cuda/memory."

enum {
    MODULE_SLOT_EXECUTE = 2,
};

static struct pool cupy = POOL("CuPy", "array");

static struct {
    struct loaded_object object;
    python_object *(*initialise)(void);
    int (*execute)(python_object *module);
    python_object *pointer_type, *block_type, *out_of_memory_type;
    python_getter *block_of_pointer, *address_of_block, *size_of_block, *device_of_block;
    python_method *pool_malloc, *device_pool_malloc, *block_free;
    void (*block_destructor)(python_object *block);
} module;

static uint64_t number_from(python_getter *getter, python_object *object)
{
    return python_take_number(getter(object, NULL));
}

static void record_block(python_object *pointer, void *const *frame)
{
    python_object *block =
        python_type_of(pointer) == module.pointer_type ? module.block_of_pointer(pointer, NULL) : NULL;

    /* A request for no bytes gets memory of another type. */
    if (block && python_type_of(block) == module.block_type)
        pool_allocated(&cupy, frame, (int)number_from(module.device_of_block, block),
                       number_from(module.address_of_block, block), number_from(module.size_of_block, block));
    python_release(block);
}

static void record_failure(void *const *frame)
{
    int device = DEVICE_OF_SLAB;
    uint64_t bytes;

    if (!python_error_number(module.out_of_memory_type, "_size", &bytes))
        return;
    ASK(cuCtxGetDevice, &device);
    pool_failed(&cupy, frame, device, bytes);
}

static __attribute__((noinline)) python_object *after_malloc(python_object *pointer, void *const *frame)
{
    int error = errno;

    if (pool_is_followed(&cupy) && pointer)
        record_block(pointer, frame);
    else if (pool_is_followed(&cupy))
        record_failure(frame);
    errno = error;
    return pointer;
}

/* A block that has been freed by hand has the address 0. */
static __attribute__((noinline)) void before_free(python_object *block, void *const *frame)
{
    uint64_t address = pool_is_followed(&cupy) ? number_from(module.address_of_block, block) : 0;

    if (address)
        pool_freed(&cupy, frame, (int)number_from(module.device_of_block, block), address);
}

/* The stack is read from this frame, which the volatile keeps from being given up for a tail call. */
static python_object *pool_malloc(PYTHON_METHOD_PARAMETERS)
{
    python_object *volatile pointer =
        after_malloc(module.pool_malloc(PYTHON_METHOD_ARGUMENTS), __builtin_frame_address(0));
    return pointer;
}

static python_object *device_pool_malloc(PYTHON_METHOD_PARAMETERS)
{
    python_object *volatile pointer =
        after_malloc(module.device_pool_malloc(PYTHON_METHOD_ARGUMENTS), __builtin_frame_address(0));
    return pointer;
}

static python_object *block_free(PYTHON_METHOD_PARAMETERS)
{
    if (python_type_of(self) == module.block_type)
        before_free(self, __builtin_frame_address(0));
    return module.block_free(PYTHON_METHOD_ARGUMENTS);
}

static void block_destructor(python_object *block)
{
    before_free(block, __builtin_frame_address(0));
    module.block_destructor(block);
}

static bool replace(uintptr_t *slot, void *ours)
{
    return rebind_word(&module.object, slot, *slot, (uintptr_t)ours);
}

/* The types stay referenced, since the shim never lets go of them. Returns false for a CuPy that is not
 * known.
 */
static bool attach(python_object *memory)
{
    python_object *pool_type = python_attribute(memory, "MemoryPool");
    python_object *device_pool_type = python_attribute(memory, "SingleDeviceMemoryPool");

    module.pointer_type = python_attribute(memory, "MemoryPointer");
    module.block_type = python_attribute(memory, "PooledMemory");
    module.out_of_memory_type = python_attribute(memory, "OutOfMemoryError");
    module.block_of_pointer = python_getter_of(module.pointer_type, "mem");
    module.address_of_block = python_getter_of(module.block_type, "ptr");
    module.size_of_block = python_getter_of(module.block_type, "size");
    module.device_of_block = python_getter_of(module.block_type, "device_id");
    uintptr_t *pool_malloc_slot = python_method_slot(pool_type, "malloc");
    uintptr_t *device_pool_malloc_slot = python_method_slot(device_pool_type, "malloc");
    uintptr_t *free_slot = python_method_slot(module.block_type, "free");
    uintptr_t *destructor_slot = python_destructor_slot(module.block_type, "cupy.cuda.memory.PooledMemory");
    if (!module.out_of_memory_type || !module.block_of_pointer || !module.address_of_block ||
        !module.size_of_block || !module.device_of_block || !pool_malloc_slot || !device_pool_malloc_slot ||
        !free_slot || !destructor_slot)
        return false;
    module.pool_malloc = (python_method *)*pool_malloc_slot;
    module.device_pool_malloc = (python_method *)*device_pool_malloc_slot;
    module.block_free = (python_method *)*free_slot;
    module.block_destructor = (void (*)(python_object *)) * destructor_slot;
    return replace(destructor_slot, block_destructor) && replace(free_slot, block_free) &&
           replace(pool_malloc_slot, pool_malloc) && replace(device_pool_malloc_slot, device_pool_malloc);
}

static void step_back(void)
{
    attaching_failed(&cupy, "this release of CuPy, or this build of Python, is not known");
}

/* Python runs a module's body again when it is reloaded, and Cython then keeps the types that it has. */
static int execute(python_object *memory)
{
    int result = module.execute(memory), error = errno;

    if (result == 0 && !module.pointer_type && !attach(memory))
        step_back();
    errno = error;
    return result;
}

static python_object *initialise(void)
{
    python_object *definition = module.initialise();

    if (!definition || module.execute)
        return definition;
    uintptr_t *slot = python_module_slot(definition, MODULE_SLOT_EXECUTE);
    if (slot)
        module.execute = (int (*)(python_object *)) * slot;
    if (!slot || !replace(slot, execute))
        step_back();
    return definition;
}

void *cupy_found(void *function, const void *caller)
{
    struct loaded_object object;

    (void)caller;
    if (module.initialise || !object_containing(function, &object) || !strstr(object.name, MODULE_PATH) ||
        !attaching_is_allowed())
        return NULL;
    if (!python_objects_start()) {
        step_back();
        return NULL;
    }
    module.object = object;
    module.initialise = function;
    return initialise;
}

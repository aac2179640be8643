/* object.c: the set of valid handles, so that a stale one gets an error and not a crash. */
#include "sim.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void *objects;

static int compare_addresses(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

void *object_create(enum object_kind kind, size_t size, CUcontext owner)
{
    struct object *object = calloc(1, size);

    if (!object || !tsearch(object, &objects, compare_addresses))
        abort(); /* An oracle that has run out of host memory has no true answer to give. */
    object->kind = kind;
    object->owner = owner;
    if (owner)
        LIST_INSERT_HEAD(&owner->objects, object, siblings);
    return object;
}

CUresult object_create_costly(enum object_kind kind, size_t size, size_t cost, void *handle)
{
    CUcontext context;

    TRY(context_current(&context));
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(card_charge(context->device, cost));
    void *object = object_create(kind, size, context);
    ((struct object *)object)->cost = cost;
    memcpy(handle, &object, sizeof object);
    return CUDA_SUCCESS;
}

bool object_is(const void *handle, enum object_kind kind)
{
    return tfind(handle, &objects, compare_addresses) && ((const struct object *)handle)->kind == kind;
}

void object_destroy(void *handle)
{
    struct object *object = handle;

    if (object->owner) {
        cards[object->owner->device].driver -= object->cost;
        LIST_REMOVE(object, siblings);
    }
    tdelete(object, &objects, compare_addresses);
    free(object);
}

CUresult object_check(const void *handle, enum object_kind kind)
{
    if (object_is(handle, kind))
        return CUDA_SUCCESS;
    switch (kind) {
    case OBJECT_CONTEXT:
        return CUDA_ERROR_INVALID_CONTEXT;
    case OBJECT_STREAM:
    case OBJECT_EVENT:
    case OBJECT_EXTERNAL_MEMORY:
    case OBJECT_MODULE:
    case OBJECT_GRAPHICS:
    case OBJECT_SEMAPHORE:
        return CUDA_ERROR_INVALID_HANDLE;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult object_check_and_destroy(void *handle, enum object_kind kind)
{
    TRY(object_check(handle, kind));
    object_destroy(handle);
    return CUDA_SUCCESS;
}

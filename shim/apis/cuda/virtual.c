/* Virtual memory management. The handle owns the memory, and each mapping is a view that keeps it alive. */
#include "apis/cuda/cuda.h"

int cuda_create_physical(struct call *call, cuda_handle *handle, size_t size,
                         const struct cuda_physical *properties, uint64_t flags)
{
    struct event event = {.kind = KIND_CUDA_PHYSICAL, .size = size};

    if (properties && !call->silent)
        cuda_place_at(call, &event, properties->type, &properties->location);
    return cuda_allocated(call, &event, FORWARD_ALLOCATION(call, &event, handle, size, properties, flags),
                          handle, false);
}

int cuda_release_physical(struct call *call, cuda_handle handle)
{
    return cuda_release(call, KIND_CUDA_PHYSICAL, handle);
}

int cuda_retain_physical(struct call *call, cuda_handle *handle, cuda_handle address)
{
    int result = FORWARD(int, call, handle, address);

    if (result == 0 && handle)
        call_retained(call, KIND_CUDA_PHYSICAL, *handle, result);
    return result;
}

int cuda_map(struct call *call, cuda_handle address, size_t size, size_t offset, cuda_handle handle,
             uint64_t flags)
{
    int result = FORWARD(int, call, address, size, offset, handle, flags);
    struct event event = {.kind = KIND_CUDA_MAPPING,
                          .handle = address,
                          .size = size,
                          .other = result ? 0 : handle,
                          .flags = EVENT_VIEW};

    return cuda_allocated(call, &event, result, &address, false);
}

int cuda_unmap(struct call *call, cuda_handle address, size_t size)
{
    call_releasing(call, KIND_CUDA_MAPPING, address, size);
    return cuda_released(call, FORWARD(int, call, address, size));
}

int cuda_reserve_addresses(struct call *call, cuda_handle *address, size_t size, size_t alignment,
                           cuda_handle hint, uint64_t flags)
{
    struct event event = {.kind = KIND_CUDA_RESERVATION, .size = size, .flags = EVENT_HOST};
    int result = FORWARD(int, call, address, size, alignment, hint, flags);

    return cuda_object_made(call, event, result, address, (struct cuda_reading){0});
}

int cuda_free_addresses(struct call *call, cuda_handle address, size_t size)
{
    call->silent = false;
    call_releasing(call, KIND_CUDA_RESERVATION, address, 0);
    return cuda_released(call, FORWARD(int, call, address, size));
}

/* It owns no memory: what is bound to it was counted when that was made. */
int cuda_create_multicast(struct call *call, cuda_handle *handle, const void *properties)
{
    struct event event = {.kind = KIND_CUDA_PHYSICAL, .flags = EVENT_VIEW};

    return cuda_allocated(call, &event, FORWARD(int, call, handle, properties), handle, false);
}

/* What all objects share, and the simplest of them: textures, surfaces and what other APIs lend. Only the
 * driver's calls are wrapped, since each of the runtime's ends in one of them. */
#include "apis/cuda/cuda.h"

enum {
    /* A program may spread one piece of work over this many streams, with a launch after making each. */
    MOST_STREAMS_OF_ONE_JOB = 64,
};

/* Returns whether the launches after this new object should be counted closely again. */
static bool restarts_count_of_launches(const struct call *call, enum cuda_kind kind)
{
    static uint64_t streams;

    if (kind != KIND_CUDA_STREAM)
        return call->kinds[kind].traits & TRAIT_COSTLY;
    /* A thread that has waited for the device has finished one piece of work. */
    bool begins_job = this_thread.has_synchronized;
    this_thread.has_synchronized = false;
    return __atomic_add_fetch(&streams, 1, __ATOMIC_RELAXED) > MOST_STREAMS_OF_ONE_JOB || begins_job;
}

/* Says in `event` which device the new object is on, and with which context it ends. */
static void place_object(struct call *call, struct event *event)
{
    struct cuda_driver *driver = driver_of(call);
    bool is_scoped = driver->scoped_objects >> event->kind & 1;
    cuda_handle context = driver->sole ? 0 : cuda_current_context();

    /* A library can be loaded before the program has chosen a device, and is then on none. */
    if (!event->heap && (context || is_scoped || driver->sole))
        event->heap = cuda_current_device(call);
    if (driver->sole)
        context = driver->sole->context_on(call, event->heap);
    event->other = is_scoped ? context : 0;
}

/* A runtime call that is wrapped tells of the failure itself. A driver that is not running refuses all. */
static void record_failure(struct call *call, struct event *event, int result)
{
    if (this_thread.in_runtime || result == CUDA_NOT_INITIALIZED || result == CUDA_SHUT_DOWN)
        return;
    cuda_allocated(call, event, result, NULL, false);
    this_thread.enqueue_failed |= result == CUDA_OUT_OF_MEMORY;
}

int cuda_object_made(struct call *call, struct event event, int result, const cuda_handle *handle,
                     struct cuda_reading before)
{
    call->silent = false;
    if (result)
        record_failure(call, &event, result);
    if (result || !handle || !*handle)
        return result;
    event.handle = *handle;
    place_object(call, &event);
    call_created(call, &event);
    if (restarts_count_of_launches(call, event.kind))
        this_thread.launches = 0;
    if (call->kinds[event.kind].traits & TRAIT_PLAN)
        cuda_note_new_graph();
    if (event.kind != KIND_CUDA_EVENT)
        cuda_note_success(call);
    cuda_read_after(call, before, event.kind, event.handle);
    return result;
}

int cuda_destroy_object(struct call *call, enum cuda_kind kind, cuda_handle handle)
{
    call->silent = false;
    return cuda_release(call, kind, handle);
}

int cuda_create_texture(struct call *call, cuda_handle *texture, const void *resource, const void *sampling,
                        const void *view)
{
    return FORWARD_CREATION(call, KIND_CUDA_TEXTURE, texture, texture, resource, sampling, view);
}

int cuda_destroy_texture(struct call *call, cuda_handle texture)
{
    return cuda_destroy_object(call, KIND_CUDA_TEXTURE, texture);
}

int cuda_create_surface(struct call *call, cuda_handle *surface, const void *resource)
{
    return FORWARD_CREATION(call, KIND_CUDA_SURFACE, surface, surface, resource);
}

int cuda_destroy_surface(struct call *call, cuda_handle surface)
{
    return cuda_destroy_object(call, KIND_CUDA_SURFACE, surface);
}

int cuda_register_graphics(struct call *call, cuda_handle *resource, unsigned name, unsigned flags)
{
    return FORWARD_CREATION(call, KIND_CUDA_GRAPHICS, resource, resource, name, flags);
}

int cuda_register_gl_image(struct call *call, cuda_handle *resource, unsigned name, unsigned target,
                           unsigned flags)
{
    return FORWARD_CREATION(call, KIND_CUDA_GRAPHICS, resource, resource, name, target, flags);
}

int cuda_register_egl_image(struct call *call, cuda_handle *resource, void *image, unsigned flags)
{
    return FORWARD_CREATION(call, KIND_CUDA_GRAPHICS, resource, resource, image, flags);
}

int cuda_unregister_graphics(struct call *call, cuda_handle resource)
{
    return cuda_destroy_object(call, KIND_CUDA_GRAPHICS, resource);
}

int cuda_import_external_memory(struct call *call, cuda_handle *memory, const void *description)
{
    return FORWARD_CREATION(call, KIND_CUDA_EXTERNAL_MEMORY, memory, memory, description);
}

int cuda_destroy_external_memory(struct call *call, cuda_handle memory)
{
    return cuda_destroy_object(call, KIND_CUDA_EXTERNAL_MEMORY, memory);
}

int cuda_import_semaphore(struct call *call, cuda_handle *semaphore, const void *description)
{
    return FORWARD_CREATION(call, KIND_CUDA_SEMAPHORE, semaphore, semaphore, description);
}

int cuda_destroy_semaphore(struct call *call, cuda_handle semaphore)
{
    return cuda_destroy_object(call, KIND_CUDA_SEMAPHORE, semaphore);
}

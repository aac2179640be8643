/* sharing.c: views of someone else's memory, through IPC or another API. A view has its own contents. */
#include "sim.h"

#include <string.h>
#include <unistd.h>

struct exported_block {
    pid_t process;
    CUdeviceptr address;
    size_t bytes;
};

/* Opening a handle again in the same context gives the same address, and needs another close. */
struct open_handle {
    CUipcMemHandle handle;
    CUdeviceptr address;
    unsigned opens;
};

#define MOST_OPEN_HANDLES 1024

static struct open_handle open_handles[MOST_OPEN_HANDLES];

EXPORT CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    struct exported_block exported;

    ENTER();
    const struct block *block = block_at(address, BLOCK_LINEAR);
    if (!block || !handle)
        return CUDA_ERROR_INVALID_VALUE;
    memset(&exported, 0, sizeof exported); /* handles are compared whole, padding included */
    exported.process = getpid();
    exported.address = address;
    exported.bytes = block->bytes;
    memset(handle, 0, sizeof *handle);
    /* At the far end, so that a wrapper that passes on only part of the struct is found out. */
    memcpy(handle->reserved + sizeof *handle - sizeof exported, &exported, sizeof exported);
    return CUDA_SUCCESS;
}

/* NULL once the view has been closed or its context destroyed. */
static struct block *view_of(const struct open_handle *entry)
{
    struct block *view = block_at(entry->address, BLOCK_IPC);

    return view && &open_handles[view->ipc_slot] == entry ? view : NULL;
}

/* Unlike the real driver, this opens the process's own handles too, so that one process can play both sides.
 */
static CUresult open_view(CUdeviceptr *address, const CUipcMemHandle *handle, unsigned flags)
{
    struct exported_block exported;
    struct open_handle *vacant = NULL;
    CUcontext context;

    TRY(context_current(&context));
    if (!address || (flags & ~CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS))
        return CUDA_ERROR_INVALID_VALUE;
    for (struct open_handle *entry = open_handles; entry < open_handles + MOST_OPEN_HANDLES; entry++) {
        const struct block *view = view_of(entry);

        if (!view) {
            vacant = entry;
        } else if (view->owner == context && memcmp(&entry->handle, handle, sizeof *handle) == 0) {
            entry->opens++;
            return ANSWER(address, entry->address);
        }
    }
    if (!vacant)
        return CUDA_ERROR_TOO_MANY_PEERS;
    memcpy(&exported, handle->reserved + sizeof *handle - sizeof exported, sizeof exported);
    struct block view = {
        .kind = BLOCK_IPC, .bytes = exported.bytes, .is_view = true, .ipc_slot = vacant - open_handles};
    TRY(context_allocate(view, address));
    *vacant = (struct open_handle){*handle, *address, 1};
    return CUDA_SUCCESS;
}

ENTRY(cuIpcOpenMemHandle, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),
      open_view(address, &handle, flags))
ENTRY(cuIpcOpenMemHandle_v2, (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),
      open_view(address, &handle, flags))

EXPORT CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER();
    struct block *view = block_at(address, BLOCK_IPC);
    if (!view)
        return CUDA_ERROR_INVALID_VALUE;
    if (--open_handles[view->ipc_slot].opens == 0)
        block_release(view, FATE_FREED);
    return CUDA_SUCCESS;
}

struct CUextMemory_st {
    struct object object;
    size_t bytes;
};

EXPORT CUresult cuImportExternalMemory(CUexternalMemory *memory,
                                       const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *source)
{
    CUcontext context;

    ENTER();
    TRY(context_current(&context));
    if (!memory || !source || !source->size)
        return CUDA_ERROR_INVALID_VALUE;
    *memory = object_create(OBJECT_EXTERNAL_MEMORY, sizeof **memory, context);
    (*memory)->bytes = source->size;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory,
                                                const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part)
{
    ENTER();
    TRY(object_check(memory, OBJECT_EXTERNAL_MEMORY));
    if (!part || part->offset > memory->bytes || part->size > memory->bytes - part->offset)
        return CUDA_ERROR_INVALID_VALUE;
    return context_allocate((struct block){.kind = BLOCK_IMPORTED, .bytes = part->size, .is_view = true},
                            address);
}

EXPORT CUresult cuExternalMemoryGetMappedMipmappedArray(CUmipmappedArray *mipmap, CUexternalMemory memory,
                                                        const CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC *part)
{
    CUdeviceptr handle;

    ENTER();
    TRY(object_check(memory, OBJECT_EXTERNAL_MEMORY));
    if (!mipmap || !part)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(context_allocate((struct block){.kind = BLOCK_MIPMAP, .bytes = memory->bytes, .is_view = true},
                         &handle));
    *mipmap = (CUmipmappedArray)handle;
    return CUDA_SUCCESS;
}

ENTRY(cuDestroyExternalMemory, (CUexternalMemory memory),
      object_check_and_destroy(memory, OBJECT_EXTERNAL_MEMORY))

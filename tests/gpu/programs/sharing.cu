/* sharing.cu SCENARIO: one block of 4 MiB that is also reached through an import, which owns no memory. */
#include "common.h"

#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK_BYTES (4 * MIB)

static void borrow_block(int pipe_end)
{
    CUipcMemHandle handle;
    CUdeviceptr view;

    CHECK(read(pipe_end, &handle, sizeof handle) != sizeof handle);
    CHECK(cudaFree(NULL));
    CHECK(cuIpcOpenMemHandle(&view, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    compute((void *)view);
    CHECK(cuIpcCloseMemHandle(view));
}

/* The child is forked first, since a child of a process that has used CUDA cannot use it. */
static void between_processes(void)
{
    CUipcMemHandle handle;
    int ends[2], status;
    void *block;

    CHECK(pipe(ends));
    if (fork() == 0) {
        close(ends[1]);
        borrow_block(ends[0]);
        return;
    }
    CHECK(cudaMalloc(&block, BLOCK_BYTES));
    CHECK(cuIpcGetMemHandle(&handle, (CUdeviceptr)block));
    CHECK(write(ends[1], &handle, sizeof handle) != sizeof handle);
    CHECK(wait(&status) < 0 || status != 0);
    CHECK(cudaFree(block));
}

static void by_descriptor(void)
{
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = physical_properties();
    CUmemGenericAllocationHandle original, imported;
    int descriptor;

    CHECK(cudaFree(NULL));
    properties.requestedHandleTypes = type;
    CHECK(cuMemCreate(&original, BLOCK_BYTES, &properties, 0));
    CHECK(cuMemExportToShareableHandle(&descriptor, original, type, 0));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, type));
    CHECK(cuMemRelease(imported));
    CHECK(cuMemRelease(original));
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {{"ipc", between_processes}, {"descriptor", by_descriptor}};

    return run_scenario(scenarios, argc == 2 ? argv[1] : NULL);
}

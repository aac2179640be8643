#include "known/errors.h"

#include "known/frames.h"

#define EARLIER_FAULT                                                                                        \
    "An earlier kernel failed, and every later call of its context returns this. Look for that kernel with " \
    "compute-sanitizer."
#define EARLIER_FAULT_IN_HIP                                                                                 \
    "An earlier kernel failed. Run with AMD_SERIALIZE_KERNEL=3 to stop at that kernel."
#define NO_AMD_GPU "HIP found no such GPU. Check HIP_VISIBLE_DEVICES, and that the process may open /dev/kfd."
#define IN_CAPTURE "A stream was being captured into a graph. Make this request before the capture begins."

/* CUDA's runtime gives an error the same number as its driver does, under another name. */
struct error_row {
    int number;
    const char *name, *runtime_name, *meaning;
    bool is_an_answer;
};

// clang-format off
static const struct error_row cuda_errors[] = {
    {1, "CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue",
     "Check its size, its alignment and its flags.", false},
    {3, "CUDA_ERROR_NOT_INITIALIZED", "cudaErrorInitializationError",
     "CUDA was not initialised, or this process was forked from one that had used it.", true},
    {4, "CUDA_ERROR_DEINITIALIZED", "cudaErrorCudartUnloading",
     "The process was already shutting down.", true},
    {20, NULL, "cudaErrorInvalidChannelDescriptor", NULL, false},
    {34, "CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary",
     "The toolkit's stub was loaded for the driver.", true},
    {35, NULL, "cudaErrorInsufficientDriver", "The driver is missing, or older than the runtime.", true},
    {36, "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER", "cudaErrorCallRequiresNewerDriver", NULL, true},
    {46, "CUDA_ERROR_DEVICE_UNAVAILABLE", "cudaErrorDevicesUnavailable",
     "Another process may have the device in exclusive mode.", true},
    {100, "CUDA_ERROR_NO_DEVICE", "cudaErrorNoDevice", NULL, true},
    {101, "CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice", NULL, true},
    {200, "CUDA_ERROR_INVALID_IMAGE", "cudaErrorInvalidKernelImage", NULL, false},
    {201, "CUDA_ERROR_INVALID_CONTEXT", "cudaErrorDeviceUninitialized",
     "The thread has no current context. Make one current on each thread that calls the driver.", false},
    {205, "CUDA_ERROR_MAP_FAILED", "cudaErrorMapBufferObjectFailed", NULL, false},
    {208, "CUDA_ERROR_ALREADY_MAPPED", "cudaErrorAlreadyMapped", NULL, false},
    {209, "CUDA_ERROR_NO_BINARY_FOR_GPU", "cudaErrorNoKernelImageForDevice",
     "The code was not compiled for this device's architecture.", true},
    {214, "CUDA_ERROR_ECC_UNCORRECTABLE", "cudaErrorECCUncorrectable",
     "The device's memory is faulty.", false},
    {217, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "cudaErrorPeerAccessUnsupported", NULL, true},
    {218, "CUDA_ERROR_INVALID_PTX", "cudaErrorInvalidPtx", NULL, false},
    {219, "CUDA_ERROR_INVALID_GRAPHICS_CONTEXT", "cudaErrorInvalidGraphicsContext", NULL, false},
    {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "cudaErrorUnsupportedPtxVersion", NULL, true},
    {300, "CUDA_ERROR_INVALID_SOURCE", "cudaErrorInvalidSource", NULL, false},
    {301, "CUDA_ERROR_FILE_NOT_FOUND", "cudaErrorFileNotFound", NULL, true},
    {304, "CUDA_ERROR_OPERATING_SYSTEM", "cudaErrorOperatingSystem",
     "A call to the operating system failed. Check the limits on locked memory and open files.", false},
    {400, "CUDA_ERROR_INVALID_HANDLE", "cudaErrorInvalidResourceHandle",
     "A handle that it was given had been destroyed, or is another context's.", false},
    {401, "CUDA_ERROR_ILLEGAL_STATE", "cudaErrorIllegalState", NULL, false},
    {500, "CUDA_ERROR_NOT_FOUND", "cudaErrorSymbolNotFound", NULL, true},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "cudaErrorIllegalAddress", EARLIER_FAULT, false},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "cudaErrorLaunchTimeout", EARLIER_FAULT, false},
    {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "cudaErrorContextIsDestroyed",
     "The thread's current context had been destroyed.", false},
    {710, "CUDA_ERROR_ASSERT", "cudaErrorAssert", EARLIER_FAULT, false},
    {711, "CUDA_ERROR_TOO_MANY_PEERS", "cudaErrorTooManyPeers", NULL, false},
    {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED", "cudaErrorHostMemoryAlreadyRegistered",
     "Some of this range was already pinned.", false},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "cudaErrorHardwareStackError", EARLIER_FAULT, false},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "cudaErrorIllegalInstruction", EARLIER_FAULT, false},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "cudaErrorMisalignedAddress", EARLIER_FAULT, false},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "cudaErrorInvalidAddressSpace", EARLIER_FAULT, false},
    {718, "CUDA_ERROR_INVALID_PC", "cudaErrorInvalidPc", EARLIER_FAULT, false},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "cudaErrorLaunchFailure", EARLIER_FAULT, false},
    {800, "CUDA_ERROR_NOT_PERMITTED", "cudaErrorNotPermitted", NULL, true},
    {801, "CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported", NULL, true},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY", "cudaErrorSystemNotReady", NULL, true},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "cudaErrorSystemDriverMismatch", NULL, true},
    {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "cudaErrorStreamCaptureUnsupported", IN_CAPTURE, false},
    {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "cudaErrorStreamCaptureInvalidated",
     "An earlier call had already spoilt the stream's capture.", false},
    {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "cudaErrorStreamCaptureImplicit", IN_CAPTURE, false},
    {999, "CUDA_ERROR_UNKNOWN", "cudaErrorUnknown", NULL, false},
    {0},
};

/* With no GPU, HIP 5 answers hipErrorInvalidDevice. */
static const struct error_row hip_errors[] = {
    {1, "hipErrorInvalidValue", NULL, "Check its size, its alignment and its flags.", false},
    {3, "hipErrorNotInitialized", NULL, NULL, true},
    {4, "hipErrorDeinitialized", NULL, NULL, true},
    {17, "hipErrorInvalidDevicePointer", NULL, NULL, false},
    {35, "hipErrorInsufficientDriver", NULL, "The driver is missing, or older than the runtime.", true},
    {100, "hipErrorNoDevice", NULL, NO_AMD_GPU, true},
    {101, "hipErrorInvalidDevice", NULL, NO_AMD_GPU, true},
    {200, "hipErrorInvalidImage", NULL, NULL, false},
    {201, "hipErrorInvalidContext", NULL, NULL, false},
    {205, "hipErrorMapFailed", NULL, NULL, false},
    {208, "hipErrorAlreadyMapped", NULL, NULL, false},
    {209, "hipErrorNoBinaryForGpu", NULL, "The code was not built for this GPU. Add it to --offload-arch.", true},
    {214, "hipErrorECCNotCorrectable", NULL, NULL, false},
    {218, "hipErrorInvalidKernelFile", NULL, NULL, false},
    {219, "hipErrorInvalidGraphicsContext", NULL, NULL, false},
    {301, "hipErrorFileNotFound", NULL, NULL, true},
    {303, "hipErrorSharedObjectInitFailed", NULL, NULL, false},
    {304, "hipErrorOperatingSystem", NULL, NULL, false},
    {400, "hipErrorInvalidHandle", NULL, "A stream, pool or other handle is not valid, or was destroyed.", false},
    {401, "hipErrorIllegalState", NULL, NULL, false},
    {500, "hipErrorNotFound", NULL, NULL, true},
    {700, "hipErrorIllegalAddress", NULL, EARLIER_FAULT_IN_HIP, false},
    {709, "hipErrorContextIsDestroyed", NULL, "Its stream was destroyed, or went with a hipDeviceReset.", false},
    {710, "hipErrorAssert", NULL, EARLIER_FAULT_IN_HIP, false},
    {712, "hipErrorHostMemoryAlreadyRegistered", NULL, "Call hipHostUnregister first, or register each range once.", false},
    {719, "hipErrorLaunchFailure", NULL, EARLIER_FAULT_IN_HIP, false},
    {801, "hipErrorNotSupported", NULL, NULL, true},
    {900, "hipErrorStreamCaptureUnsupported", NULL, IN_CAPTURE, false},
    {901, "hipErrorStreamCaptureInvalidated", NULL, "An earlier call spoiled the capture of this stream.", false},
    {906, "hipErrorStreamCaptureImplicit", NULL, IN_CAPTURE, false},
    {999, "hipErrorUnknown", NULL, NULL, false},
    {0},
};

static const struct error_row opencl_errors[] = {
    {-10, "CL_IMAGE_FORMAT_NOT_SUPPORTED", NULL,
     "clGetSupportedImageFormats lists the device's formats.", true},
    {-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET", NULL,
     "A sub-buffer must begin at a multiple of CL_DEVICE_MEM_BASE_ADDR_ALIGN, which is in bits.", false},
    {-30, "CL_INVALID_VALUE", NULL, "Check its flags, and that a sub-buffer lies inside its parent.", false},
    {-33, "CL_INVALID_DEVICE", NULL, NULL, false},
    {-34, "CL_INVALID_CONTEXT", NULL, "Its context was never made, or had been released.", false},
    {-37, "CL_INVALID_HOST_PTR", NULL,
     "Give a host pointer together with CL_MEM_USE_HOST_PTR or CL_MEM_COPY_HOST_PTR, or give neither.", false},
    {-38, "CL_INVALID_MEM_OBJECT", NULL, "Its parent is no buffer, or is itself a sub-buffer.", false},
    {-39, "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR", NULL, NULL, false},
    {-40, "CL_INVALID_IMAGE_SIZE", NULL, "Compare its sides with the CL_DEVICE_IMAGE limits.", false},
    {-59, "CL_INVALID_OPERATION", NULL, "The device may not support this kind of memory.", true},
    {-61, "CL_INVALID_BUFFER_SIZE", NULL,
     "A size must be above 0, and at most CL_DEVICE_MAX_MEM_ALLOC_SIZE.", false},
    {-64, "CL_INVALID_PROPERTY", NULL, NULL, true},
    {-65, "CL_INVALID_IMAGE_DESCRIPTOR", NULL, NULL, false},
    {-69, "CL_INVALID_PIPE_SIZE", NULL, NULL, false},
    {0},
};

static const struct error_row vulkan_errors[] = {
    {-3, "VK_ERROR_INITIALIZATION_FAILED", NULL, NULL, false},
    {-4, "VK_ERROR_DEVICE_LOST", NULL, "Earlier work faulted or hung, and the device must be made again.", false},
    {-10, "VK_ERROR_TOO_MANY_OBJECTS", NULL,
     "A device has at most maxMemoryAllocationCount blocks, often 4,096. Bind several resources to each block.", false},
    {-13, "VK_ERROR_UNKNOWN", NULL, NULL, false},
    {-1000011001, "VK_ERROR_VALIDATION_FAILED_EXT", NULL, "A validation layer turned the call away.", false},
    {-1000072003, "VK_ERROR_INVALID_EXTERNAL_HANDLE", NULL,
     "The driver cannot import this memory. Check its handle type, and a host pointer's alignment.", true},
    {-1000257000, "VK_ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS", NULL, NULL, false},
    {0},
};
// clang-format on

static struct known_error look_up(const struct error_row *rows, int result, bool is_of_runtime)
{
    for (const struct error_row *row = rows; row->number; row++)
        if (row->number == result)
            return (struct known_error){.name = is_of_runtime ? row->runtime_name : row->name,
                                        .meaning = row->meaning,
                                        .is_an_answer = row->is_an_answer};
    return (struct known_error){0};
}

struct known_error known_error(const char *api, const char *call, int result)
{
    /* Programs find out by this call whether a device has fine-grained shared memory. */
    if (g_strcmp0(call, "clSVMAlloc") == 0)
        return (struct known_error){.is_an_answer = true, .is_made_up = true};
    if (g_strcmp0(api, "Vulkan") == 0)
        return look_up(vulkan_errors, result, false);
    if (g_strcmp0(api, "HIP") == 0)
        return look_up(hip_errors, result, false);
    if (g_strcmp0(api, "OpenCL") == 0)
        return look_up(opencl_errors, result, false);
    /* A vendor library's errors have numbers of their own, and its name goes on in lower case. */
    if (g_strcmp0(api, "CUDA") == 0 && mentions(call, "^cuda") && g_ascii_isupper(call[strlen("cuda")]))
        return look_up(cuda_errors, result, true);
    if (g_strcmp0(api, "CUDA") == 0 && mentions(call, "^cu") && g_ascii_isupper(call[strlen("cu")]))
        return look_up(cuda_errors, result, false);
    return (struct known_error){0};
}

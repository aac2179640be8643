/* nvidia-ml.c: the calls that frameworks insist on, beside the simulator's NVML. None starts CUDA. */
#include "handle.h"

#include <stdio.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define ERROR_NOT_SUPPORTED 3
#define DEFAULT_DEVICES 2

#define SUCCEEDS(name)                                                                                       \
    EXPORT int name(void)                                                                                    \
    {                                                                                                        \
        return 0;                                                                                            \
    }
#define IS_NOT_SUPPORTED(name)                                                                               \
    EXPORT int name(void)                                                                                    \
    {                                                                                                        \
        return ERROR_NOT_SUPPORTED;                                                                          \
    }

SUCCEEDS(nvmlInit)
SUCCEEDS(nvmlShutdown)
IS_NOT_SUPPORTED(nvmlDeviceGetGpuFabricInfoV)
IS_NOT_SUPPORTED(nvmlDeviceGetGraphicsRunningProcesses_v3)
IS_NOT_SUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
IS_NOT_SUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
IS_NOT_SUPPORTED(nvmlSystemGetCudaDriverVersion_v2)

EXPORT int nvmlDeviceGetCount_v2(unsigned *count)
{
    const char *setting = getenv("SIM_CUDA_DEVICES");

    *count = setting && *setting ? strtoul(setting, NULL, 10) : DEFAULT_DEVICES;
    return 0;
}

EXPORT int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    snprintf(text, size, "580.65.06");
    return 0;
}

EXPORT int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **device)
{
    static char any;

    *device = &any;
    return 0;
}

EXPORT int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes)
{
    *count = 0;
    return 0;
}

/* nvml.c: a libnvidia-ml.so.1 that lists the simulated device's two processes: this one and the other tenant.
 */
#include "../sim_cuda.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define TENANT_PID 4000001
#define HOST_PID 4000002

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
};

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

static int is_started;

EXPORT int nvmlInit_v2(void)
{
    is_started = 1;
    return SUCCESS;
}

/* A simulated device's UUID is the text "simulated-gpu--" and its index. The handle is that index plus one.
 */
EXPORT int nvmlDeviceGetHandleByUUID(const char *uuid, void **device)
{
    static const char prefix[] = "GPU-73696d75-6c61-7465-642d-6770752d2d";

    if (!is_started)
        return UNINITIALIZED;
    if (strncmp(uuid, prefix, strlen(prefix)) != 0)
        return NOT_FOUND;
    *device = (void *)(strtoul(uuid + strlen(prefix), NULL, 16) + 1);
    return SUCCESS;
}

/* In a container the real library gives the pids that the host knows. */
EXPORT int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *processes)
{
    size_t own, tenant;

    if (sim_cuda_device_use((int)(size_t)device - 1, &own, &tenant))
        return NOT_FOUND;
    if (*count < 2)
        return INSUFFICIENT_SIZE;
    *count = 0;
    if (tenant)
        processes[(*count)++] = (struct process){.pid = TENANT_PID, .bytes = tenant};
    processes[(*count)++] = (struct process){
        .pid = getenv("SIM_NVML_IN_CONTAINER") ? HOST_PID : (unsigned)getpid(), .bytes = own};
    return SUCCESS;
}

EXPORT int nvmlSystemGetProcessName(unsigned pid, char *name, unsigned room)
{
    if (pid != TENANT_PID)
        return NOT_FOUND;
    snprintf(name, room, "%s", getenv("SIM_NVML_TENANT_NAME") ?: "/usr/bin/other-tenant");
    return SUCCESS;
}

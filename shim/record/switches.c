#include "record/switches.h"

#include <string.h>

#include "record/definitions.h"

/* Arrays and not pointers, which every process would have to relocate at its start. */
static const char switches[][48] = {
    "AF_MAX_BUFFERS",
    "AF_MEM_DEBUG",
    "CUDA_MODULE_LOADING",
    "CUPY_GPU_MEMORY_LIMIT",
    "OPENCV_OPENCL_BUFFERPOOL_LIMIT",
    "OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_HIP_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "PYTORCH_NO_HIP_MEMORY_CACHING",
    "TF_FORCE_GPU_ALLOW_GROWTH",
    "TF_GPU_ALLOCATOR",
    "XLA_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    /* These give the process's place in a parallel job. */
    "FLUX_JOB_ID",
    "FLUX_JOB_SIZE",
    "FLUX_TASK_RANK",
    "MV2_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "PMIX_NAMESPACE",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_SIZE",
    "RANK",
    "SLURM_JOB_ID",
    "SLURM_NTASKS",
    "SLURM_PROCID",
    "SLURM_STEP_ID",
    "SLURM_STEP_NUM_TASKS",
    "TORCHELASTIC_RUN_ID",
    "WORLD_SIZE",
};

/* Like getenv(), this takes the first entry if there are several. */
static const char *value_in(char *const *environment, const char *name)
{
    size_t length = strlen(name);

    for (char *const *entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

void define_switches(struct recorder *recorder, char *const *environment)
{
    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
        const char *value = value_in(environment, switches[i]);
        if (value)
            define_setting(recorder, switches[i], value);
    }
    /* Slurm marks a batch script so. Any other value of so common a name is not ours to record. */
    if (strcmp(value_in(environment, "ENVIRONMENT") ?: "", "BATCH") == 0)
        define_setting(recorder, "ENVIRONMENT", "BATCH");
}

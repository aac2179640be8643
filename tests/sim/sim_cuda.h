/* sim_cuda.h: what the simulated driver exports beyond NVIDIA's API. */
#ifndef SIM_CUDA_H
#define SIM_CUDA_H

#include <stddef.h>

/* From now on calls fail with CUDA_ERROR_DEINITIALIZED, as they do late in a real program's exit. */
void sim_cuda_shut_down(void);

/* Tells what this process and the other tenant use of a device, for the simulated NVML. Returns a CUresult.
 */
int sim_cuda_device_use(int device, size_t *own, size_t *tenant);

#endif

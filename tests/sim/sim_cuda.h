/* sim_cuda.h: what the simulated driver exports beyond NVIDIA's API. */
#ifndef SIM_CUDA_H
#define SIM_CUDA_H

/* From now on calls fail with CUDA_ERROR_DEINITIALIZED, as they do late in a real program's exit. */
void sim_cuda_shut_down(void);

#endif

/* cuda_all_versions.h: NVIDIA's cuda.h with every ABI version declared under its exported name.
 *
 * Normally the header hides old versions and renames calls with macros. With its internal switch the compiler
 * checks cuCtxCreate_v2, cuMemAllocAsync_ptsz and the rest against NVIDIA's own prototypes. */
#ifndef CUDA_ALL_VERSIONS_H
#define CUDA_ALL_VERSIONS_H

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#endif

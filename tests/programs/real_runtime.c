/* Linked to NVIDIA's own runtime, which cannot get far on the simulated driver. Prints what cudaMalloc gives.
 */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    void *block;
    cudaError_t error = cudaMalloc(&block, 12345);

    printf("%d %d\n", error, cudaGetLastError());
    return 0;
}

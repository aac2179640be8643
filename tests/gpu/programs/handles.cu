/* handles.cu leak|fixed|once LIBRARY: a vendor library's handle for each job, or one for all that is never
 * destroyed. */
#include "common.h"

#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>

enum {
    JOBS = 12,
    SIDE = 256
};

static bool is_fixed;
static float *matrices;

static void use_cublas(void)
{
    const float one = 1, zero = 0;
    cublasHandle_t handle;

    CHECK(cublasCreate(&handle)); /* planted: cublas */
    CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, matrices, SIDE, matrices,
                      SIDE, &zero, matrices + SIDE * SIDE, SIDE));
    if (is_fixed)
        CHECK(cublasDestroy(handle));
}

static void use_cufft(void)
{
    cufftHandle plan;

    CHECK(cufftPlan2d(&plan, SIDE, SIDE, CUFFT_C2C)); /* planted: cufft */
    CHECK(cufftExecC2C(plan, (cufftComplex *)matrices, (cufftComplex *)matrices, CUFFT_FORWARD));
    CHECK(cudaDeviceSynchronize());
    if (is_fixed)
        CHECK(cufftDestroy(plan));
}

/* A generator takes its memory at its first use. */
static void use_curand(void)
{
    curandGenerator_t generator;

    CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT));
    CHECK(curandGenerateUniform(generator, matrices, SIDE)); /* planted: curand */
    if (is_fixed)
        CHECK(curandDestroyGenerator(generator));
}

static void use_cusolver(void)
{
    cusolverDnHandle_t handle;

    CHECK(cusolverDnCreate(&handle)); /* planted: cusolver */
    if (is_fixed)
        CHECK(cusolverDnDestroy(handle));
}

static void use_cusparse(void)
{
    cusparseHandle_t handle;

    CHECK(cusparseCreate(&handle)); /* planted: cusparse */
    if (is_fixed)
        CHECK(cusparseDestroy(handle));
}

int main(int argc, char **argv)
{
    static const scenario libraries[] = {
        {"cublas", use_cublas},     {"cufft", use_cufft},       {"curand", use_curand},
        {"cusolver", use_cusolver}, {"cusparse", use_cusparse},
    };

    if (argc < 3)
        return run_scenario(libraries, NULL);
    is_fixed = strcmp(argv[1], "fixed") == 0;
    int jobs = strcmp(argv[1], "once") == 0 ? 1 : JOBS;

    for (int job = 0; job < jobs; job++) {
        CHECK(cudaMalloc((void **)&matrices, 2 * SIDE * SIDE * sizeof(float)));
        for (int i = 2; i < argc; i++) {
            if (run_scenario(libraries, argv[i]) != 0)
                return 2;
        }
        CHECK(cudaFree(matrices));
    }
    return 0;
}

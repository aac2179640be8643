/* handles.cu leak|fixed|once LIBRARY: a vendor library's handle for each job, or one for all that is never
 * destroyed. */
#include "common.h"

#ifdef __CUDACC__
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#else
/* The simulator has a stand-in for cuBLAS alone, and no headers. */
typedef struct cublasContext *cublasHandle_t;
enum {
    CUBLAS_OP_N
};
extern "C" int cublasCreate(cublasHandle_t *) __asm__("cublasCreate_v2");
extern "C" int cublasDestroy(cublasHandle_t) __asm__("cublasDestroy_v2");
extern "C" int cublasSgemm(cublasHandle_t, int, int, int, int, int, const float *, const float *, int,
                           const float *, int, const float *, float *, int) __asm__("cublasSgemm_v2");
#endif

enum {
    JOBS = 12,
    SIDE = 256,
    /* A plan for a large prime needs a work area on the device. A small one holds nothing. */
    PRIME = 100003,
    SIGNALS = 8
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

#ifdef __CUDACC__
static void use_cufft(void)
{
    cufftHandle plan;

    CHECK(cufftPlan1d(&plan, PRIME, CUFFT_C2C, SIGNALS)); /* planted: cufft */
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

/* This handle holds nothing on the device, so only the healthy runs use it. */
static void use_cusparse(void)
{
    cusparseHandle_t handle;

    CHECK(cusparseCreate(&handle));
    if (is_fixed)
        CHECK(cusparseDestroy(handle));
}
#endif

int main(int argc, char **argv)
{
    static const scenario libraries[] = {
        {"cublas", use_cublas},
#ifdef __CUDACC__
        {"cufft", use_cufft},       {"curand", use_curand},
        {"cusolver", use_cusolver}, {"cusparse", use_cusparse},
#endif
    };

    if (argc < 3)
        return run_scenario(libraries, NULL);
    is_fixed = strcmp(argv[1], "fixed") == 0;
    int jobs = strcmp(argv[1], "once") == 0 ? 1 : JOBS;

    for (int job = 0; job < jobs; job++) {
        CHECK(cudaMalloc((void **)&matrices, 8 * MIB));
        for (int i = 2; i < argc; i++) {
            if (run_scenario(libraries, argv[i]) != 0)
                return 2;
        }
        CHECK(cudaFree(matrices));
    }
    return 0;
}

/* objects.cu leak|fixed KIND...: makes an object of each kind in each round, and destroys it only if `fixed`.
 */
#include "common.h"

enum {
    ROUNDS = 40
};

static bool is_fixed;
static void *texels;
static CUarray surface_array;

static void make_stream(void)
{
    cudaStream_t stream;

    CHECK(cudaStreamCreate(&stream)); /* planted: stream */
    if (is_fixed)
        CHECK(cudaStreamDestroy(stream));
}

static void make_event(void)
{
    cudaEvent_t event;

    CHECK(cudaEventCreate(&event)); /* planted: event */
    if (is_fixed)
        CHECK(cudaEventDestroy(event));
}

static void make_module(void)
{
    CUmodule module;

    CHECK(DRIVER(cuModuleLoadData)(&module, MODULE_TEXT)); /* planted: module */
    if (is_fixed)
        CHECK(DRIVER(cuModuleUnload)(module));
}

static void make_library(void)
{
    auto load = DRIVER(cuLibraryLoadData);
    CUlibrary library;

    CHECK(load(&library, MODULE_TEXT, NULL, NULL, 0, NULL, NULL, 0)); /* planted: library */
    if (is_fixed)
        CHECK(DRIVER(cuLibraryUnload)(library));
}

static void make_linker(void)
{
    CUlinkState linker;

    CHECK(DRIVER(cuLinkCreate)(0, NULL, NULL, &linker)); /* planted: linker */
    if (is_fixed)
        CHECK(DRIVER(cuLinkDestroy)(linker));
}

static void make_texture(void)
{
    CUDA_RESOURCE_DESC resource = {};
    CUDA_TEXTURE_DESC sampling = {};
    CUtexObject texture;

    resource.resType = CU_RESOURCE_TYPE_LINEAR;
    resource.res.linear = {(CUdeviceptr)texels, CU_AD_FORMAT_FLOAT, 1, MIB};
    CHECK(DRIVER(cuTexObjectCreate)(&texture, &resource, &sampling, NULL)); /* planted: texture */
    if (is_fixed)
        CHECK(DRIVER(cuTexObjectDestroy)(texture));
}

static void make_surface(void)
{
    CUDA_RESOURCE_DESC resource = {};
    CUsurfObject surface;

    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = surface_array;
    CHECK(DRIVER(cuSurfObjectCreate)(&surface, &resource)); /* planted: surface */
    if (is_fixed)
        CHECK(DRIVER(cuSurfObjectDestroy)(surface));
}

static void make_graph(void)
{
    CUgraph graph;

    CHECK(cuGraphCreate(&graph, 0)); /* planted: graph */
    if (is_fixed)
        CHECK(cuGraphDestroy(graph));
}

static void make_executable(void)
{
    CUgraphExec executable;
    CUgraph graph;

    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0)); /* planted: executable */
    CHECK(cuGraphLaunch(executable, 0));
    CHECK(cuGraphDestroy(graph));
    if (is_fixed)
        CHECK(cuGraphExecDestroy(executable));
}

static void make_pool(void)
{
    CUmemPoolProps properties = pool_properties();
    CUmemoryPool pool;

    CHECK(cuMemPoolCreate(&pool, &properties)); /* planted: pool */
    if (is_fixed)
        CHECK(cuMemPoolDestroy(pool));
}

static void make_reservation(void)
{
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, 64 * MIB, 0, 0, 0)); /* planted: reservation */
    if (is_fixed)
        CHECK(cuMemAddressFree(address, 64 * MIB));
}

static void make_green_context(void)
{
#if CUDA_VERSION >= 12040
    CUdevResource processors = {}, group = {};
    CUdevResourceDesc description;
    CUgreenCtx context;
    unsigned groups = 1;

    CHECK(DRIVER(cuDeviceGetDevResource)(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(DRIVER(cuDevSmResourceSplitByCount)(&group, &groups, &processors, NULL, 0, 8));
    CHECK(DRIVER(cuDevResourceGenerateDesc)(&description, &group, 1));
    auto create = DRIVER(cuGreenCtxCreate);

    CHECK(create(&context, description, 0, CU_GREEN_CTX_DEFAULT_STREAM)); /* planted: green-context */
    if (is_fixed)
        CHECK(DRIVER(cuGreenCtxDestroy)(context));
#else
    CHECK(CUDA_ERROR_NOT_SUPPORTED);
#endif
}

/* No device joins it and no memory is bound to it, so one card is enough if it is on an NVSwitch. */
static void make_multicast(void)
{
#if CUDA_VERSION >= 12010
    CUmulticastObjectProp properties = {};
    CUmemGenericAllocationHandle object;
    int is_supported = 0;

    CHECK(cuDeviceGetAttribute(&is_supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 0));
    if (!is_supported) {
        fputs("the device has no multicast objects, which need an NVSwitch\n", stderr);
        exit(UNSUPPORTED);
    }
    properties.numDevices = 2;
    properties.size = 512 * MIB;
    CHECK(DRIVER(cuMulticastCreate)(&object, &properties)); /* planted: multicast */
    if (is_fixed)
        CHECK(cuMemRelease(object));
#else
    CHECK(CUDA_ERROR_NOT_SUPPORTED);
#endif
}

int main(int argc, char **argv)
{
    static const scenario kinds[] = {
        {"stream", make_stream},           {"event", make_event},
        {"module", make_module},           {"library", make_library},
        {"linker", make_linker},           {"texture", make_texture},
        {"surface", make_surface},         {"graph", make_graph},
        {"executable", make_executable},   {"pool", make_pool},
        {"reservation", make_reservation}, {"green-context", make_green_context},
        {"multicast", make_multicast},
    };
    CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};

    if (argc < 3)
        return run_scenario(kinds, NULL);
    is_fixed = strcmp(argv[1], "fixed") == 0;
    CHECK(cudaMalloc(&texels, MIB));
    CHECK(cuArray3DCreate(&surface_array, &shape));
    for (int round = 0; round < ROUNDS; round++) {
        void *scratch;

        CHECK(cudaMalloc(&scratch, 64 * KIB));
        for (int i = 2; i < argc; i++) {
            if (run_scenario(kinds, argv[i]) != 0)
                return 2;
        }
        compute(scratch);
        CHECK(cudaFree(scratch));
    }
    CHECK(cuArrayDestroy(surface_array));
    CHECK(cudaFree(texels));
    printf("{\"rounds\": %d}\n", ROUNDS);
    return 0;
}

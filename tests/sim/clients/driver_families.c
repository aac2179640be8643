/* driver_families.c: a client that takes each family of driver calls through a known scenario. */
#include "driver_families.h"

CUdevice other_device;

static const struct family families[] = {
    {"linear", run_linear, .live = {1, 3 * MIB}},
    {"pitched", run_pitched, .live = {1, 1024 * 100}},
    {"managed", run_managed, .live = {1, 5 * MIB}},
    {"pinned", run_pinned, .live = {2, 64 * KIB + 128 * KIB}},
    {"registered", run_registered, .live = {1, 16 * KIB}},
    {"array", run_array, .live = {1, 64 * 32 * 16}},
    {"array-3d", run_array_3d, .live = {1, 16 * 8 * 4 * 4}},
    {"mipmap", run_mipmap, .live = {1, (64 * 32 + 32 * 16 + 16 * 8) * 4}},
    {"async", run_async, .live = {1, 6 * MIB}},
    {"pool", run_pool, .live = {1, 7 * MIB}},
    {"vmm", run_virtual, .live = {2, 8 * MIB + 10 * MIB}},
    {"vmm-import", run_virtual_import, .live = {1, 2 * MIB}},
    {"ipc", run_ipc, .live = {1, 9 * MIB}},
    {"external", run_external, .live = {0, 0}},
    {"pool-import", run_pool_import, .live = {1, 11 * MIB}},
    {"out-of-memory", run_out_of_memory, .live = {1, 12 * MIB}},
    {"objects", run_objects, .live = {0, 0}},
    {"context-destroy", run_context_destroy, .reclaimed = {3 * 6, 3 * 212 * KIB}},
    {"primary-release", run_primary_release, .reclaimed = {2 * 6, 2 * 212 * KIB}},
    {"device-reset", run_device_reset, .reclaimed = {2 * 6, 2 * 212 * KIB}},
    {"async-survives", run_async_survives, .live = {1, 13 * MIB}},
    {"vmm-survives", run_virtual_survives, .live = {1, 14 * MIB}},
    {"graph-nodes", run_graph_nodes, .live = {1, 15 * MIB}},
    {"graph-generic-nodes", run_graph_generic_nodes, .live = {1, 16 * MIB}},
    {"graph-unlaunched", run_graph_unlaunched, .live = {0, 0}},
    {"capture", run_capture, .live = {1, 17 * MIB}},
    {"auto-free", run_auto_free, .live = {2, 2 * 18 * MIB}},
    {"host-pools", run_host_pools, .live = {3 * 5, 3 * 5 * MIB}},
    {"host-nodes", run_host_nodes, .live = {3 * 5, 3 * 5 * MIB}},
    {"misuse", run_misuse, .is_special = true},
    {"shutdown", run_shutdown, .is_special = true},
    {"stress", run_stress, .live = {100000, 100000 * 4 * KIB}, .is_special = true},
    {0},
};

/* The main context is not a primary one, so the resets in `all` leave the other families' leaks alone. */
static bool set_up(const char *route)
{
    CUcontext context;
    int device_count;

    if (!driver_connect(route ? route : "linked"))
        return false;
    CHECK(driver.cuInit(0));
    CHECK(driver.cuDeviceGetCount(&device_count));
    other_device = device_count > 1;
    CHECK(driver.cuCtxCreate_v2(&context, 0, 0));
    return true;
}

int main(int argc, char **argv)
{
    return family_main(argc, argv, families, set_up);
}

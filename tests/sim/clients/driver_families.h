/* driver_families.h: the driver client's scenarios. Each starts and ends with the main context current. */
#ifndef DRIVER_FAMILIES_H
#define DRIVER_FAMILIES_H

#include "driver_routes.h"
#include "family.h"

/* Device 1, unless there is only one. */
extern CUdevice other_device;

/* driver_memory.c */
void run_linear(void);
void run_pitched(void);
void run_managed(void);
void run_pinned(void);
void run_registered(void);
void run_array(void);
void run_array_3d(void);
void run_mipmap(void);
void run_async(void);
void run_pool(void);
void run_virtual(void);
void run_virtual_import(void);
void run_ipc(void);
void run_external(void);
void run_pool_import(void);
void run_out_of_memory(void);

/* driver_contexts.c */
void run_objects(void);
void run_context_destroy(void);
void run_primary_release(void);
void run_device_reset(void);
void run_async_survives(void);
void run_virtual_survives(void);

/* driver_graphs.c */
void run_graph_nodes(void);
void run_graph_generic_nodes(void);
void run_graph_unlaunched(void);
void run_capture(void);
void run_auto_free(void);

/* driver_host_pools.c */
void run_host_pools(void);
void run_host_nodes(void);

/* driver_special.c */
void run_misuse(void);
void run_shutdown(void);
void run_stress(void);

static inline CUmemAllocationProp physical_memory_on(CUdevice device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

static inline CUmemPoolProps pool_on(CUdevice device)
{
    return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

#endif

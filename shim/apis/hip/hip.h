/* HIP, as far as it differs from CUDA. Most of its rows name a wrapper in apis/cuda/. */
#ifndef SHIM_HIP_H
#define SHIM_HIP_H

#include "apis/cuda/cuda.h"
#include "apis/hip/types.h"

extern const struct api hip_api;

/* One copy of the runtime. Each has its own blocks, pools and last error. */
struct hip_runtime {
    struct cuda_driver driver;
    struct cuda_pools pools;
    struct helper get_name, get_capacity, get_uuid, get_last_error, allocate;
    /* By a device's id: the recorder whose trace has the start of its context. */
    struct recorder *context_started_in[MOST_DEVICES];
};

/* Returns the runtime that a driver of HIP's is part of. */
static inline struct hip_runtime *runtime_of(struct cuda_driver *driver)
{
    return (struct hip_runtime *)((char *)driver - offsetof(struct hip_runtime, driver));
}

/* runtimes.c */

/* Gives a new call its runtime, and the real function of that runtime. `is_linked` says that it came
 * through the export which all linked callers share. */
void hip_begin(struct call *call, bool is_linked);
/* Returns the runtime of the thread's latest call, or NULL. */
struct hip_runtime *hip_latest_runtime(void);
/* Returns whether any runtime has been seen to run. */
bool hip_is_running(void);

/* kinds.c */

/* Fills in the kinds of a new runtime. */
void hip_define_kinds(struct kind kinds[KIND_CUDA_COUNT]);

/* device.c */

/* Describes a device of the thread's latest runtime by its ordinal. */
device_describer hip_describe_device;
/* These three are what struct cuda_sole_runtime asks for. */
void hip_clear_error(struct cuda_driver *driver);
cuda_handle hip_context_on(struct call *call, uint16_t device);
void hip_describe_failure(struct call *call, struct event *event);

/* The rows' own wrappers, in device.c, calls.c and lookup.c. */
int hip_set_device(struct call *call, int ordinal);
int hip_reset_device(struct call *call, cuda_nothing nothing);
int hip_get_early_properties(struct call *call, struct hip_early_properties *properties, int ordinal);
int hip_get_properties(struct call *call, struct hip_properties *properties, int ordinal);
int hip_allocate_flags(struct call *call, cuda_handle *pointer, size_t size, unsigned flags);
int hip_allocate_pinned(struct call *call, cuda_handle *pointer, size_t size);
int hip_create_physical(struct call *call, cuda_handle *handle, size_t size,
                        const struct cuda_physical *properties, uint64_t flags);
int hip_add_node(struct call *call, void *made, cuda_handle graph, const void *after, size_t count,
                 struct cuda_node *node);
int hip_instantiate_parameters(struct call *call, cuda_handle *executable, cuda_handle graph,
                               struct hip_instantiation *parameters);
int hip_create_stream(struct call *call, cuda_handle *stream);
int hip_create_masked_stream(struct call *call, cuda_handle *stream, uint32_t words, const void *mask);
int hip_create_event(struct call *call, cuda_handle *event);
int hip_launch(struct call *call, const void *function, struct hip_dimensions grid,
               struct hip_dimensions block, void *arguments, size_t shared_bytes, cuda_handle stream);
int hip_launch_between_events(struct call *call, const void *function, struct hip_dimensions grid,
                              struct hip_dimensions block, void *arguments, size_t shared_bytes,
                              cuda_handle stream, cuda_handle start, cuda_handle stop, int flags);
int hip_launch_configured(struct call *call, const void *configuration, const void *function,
                          void *arguments);
int hip_get_address(struct call *call, const char *name, void **function, int version, uint64_t flags,
                    int *status);
int hip_get_entry_point(struct call *call, const char *name, void **function, uint64_t flags, int *status);

#endif

/* What the CUDA families share. The driver, the runtime and HIP use one implementation where their calls
 * agree. */
#ifndef SHIM_CUDA_H
#define SHIM_CUDA_H

#include "apis/cuda/driver.h"

extern const struct api cuda_api;

/* The implementation of each row. */
#define DRIVER(symbol, name, since, implementation, ...) int implementation(struct call *, __VA_ARGS__);
#define RUNTIME(symbol, name, implementation, ...) int implementation(struct call *, __VA_ARGS__);
#include "apis/cuda/symbols.def"
#undef DRIVER
#undef RUNTIME

/* device.c */

/* Returns the id of the driver's device with this ordinal, or 0 if it is negative. It may ask the driver. */
uint16_t cuda_numbered_device(struct cuda_driver *driver, int ordinal);
/* Returns whether the trace describes the driver's devices, which shows that the driver is running. */
bool cuda_knows_devices(const struct cuda_driver *driver);
/* Is cuda_numbered_device() for the driver of `call`, which has succeeded or is yet to be made. It returns 0
 * if asking would start the driver. */
uint16_t cuda_device(const struct call *call, int ordinal);
/* Describes a device of NVIDIA's driver by its ordinal. */
device_describer cuda_describe_device;

/* Returns the thread's current context in NVIDIA's driver, or 0. It creates none, and leaves the last error
 * alone. */
cuda_handle cuda_current_context(void);

/* Returns the id of the thread's current device, with the same care. */
uint16_t cuda_current_device(const struct call *call);
/* Returns the current device before a call, or 0 if that call is the one that will start the driver. */
uint16_t cuda_expected_device(const struct call *call);
/* Returns the ordinal of the device that `pointer` lies on, or -1 if the driver does not say. */
int cuda_ordinal_of(const struct call *call, cuda_handle pointer);

/* place.c */

/* Says in `event` where memory of this allocation type and location lies: its device, or EVENT_HOST. */
void cuda_place_at(const struct call *call, struct event *event, int type,
                   const struct cuda_location *location);

/* Does the same for memory that is allocated on `stream`. */
void cuda_place_on_stream(const struct call *call, struct event *event, cuda_handle stream);

/* Does the same for memory that is allocated from `pool`. */
void cuda_place_in_pool(const struct call *call, struct event *event, cuda_handle pool);
/* Notes that the stream which `call` has made is on the current device, since a driver may not be asked that
 * during a capture. Returns `result`. */
int cuda_remember_stream(const struct call *call, int result, const cuda_handle *stream);

/* Notes where a new pool with these properties lies. */
void cuda_remember_pool(cuda_handle pool, const struct cuda_physical *properties);

/* card.c */

/* What the driver said was in use on a device. */
struct cuda_reading {
    int ordinal;
    uint16_t device; /* 0 if there was no answer */
    uint64_t used, free;
};

/* The time from which the next routine reading may be taken. */
extern uint64_t cuda_reading_due __attribute__((visibility("hidden")));

/* Records the use of the current device and the sizes of the pools, and sets the time of the next reading. */
void cuda_read_card(const struct call *call);

/* Does that if it is time. The call must have ended. */
static inline void cuda_read_card_if_due(const struct call *call)
{
    if (__builtin_expect(call->ended >= __atomic_load_n(&cuda_reading_due, __ATOMIC_RELAXED), 0))
        cuda_read_card(call);
}

/* Does that if it is time, or if enough such chances have come since the last. The call must have ended. */
void cuda_read_card_in_turn(const struct call *call);
/* Records all that can be learned of the current device at a failure, and returns the reading. */
struct cuda_reading cuda_read_full_card(const struct call *call);
/* Returns a reading to compare with once an object of `kind` is made, or none if enough have been measured.
 */
struct cuda_reading cuda_read_before(const struct call *call, enum cuda_kind kind);
/* Records what the object `handle` of `kind` has added since `before`. */
void cuda_read_after(const struct call *call, struct cuda_reading before, enum cuda_kind kind,
                     cuda_handle handle);
/* Writes a reading, which has no stack. `name` may be NULL. */
void cuda_write_reading(const struct call *call, struct call_name *name, struct event event);

/* gate.c: keeps the shim's own questions away from a capture, and from a pool that is being destroyed. */

/* Returns whether questions may be asked now. If so, cuda_end_asking() must follow. */
bool cuda_begin_asking(void);
/* Ends those questions. */
void cuda_end_asking(void);
/* Stops new questions, and waits for those under way. Such pauses nest. */
void cuda_pause_asking(void);
/* Ends one pause, if there is any. */
void cuda_resume_asking(void);
/* Returns whether there is a pause, as there is throughout any capture. */
bool cuda_is_asking_paused(void);

/* tenants.c */

/* Loads and starts NVML, unless that has been tried. If the loader is busy it leaves that to a later call,
 * after a wait that is longer `at_failure`. */
void cuda_start_nvml(bool at_failure);
/* Returns whether that has succeeded. */
bool cuda_has_nvml(void);
/* Records the processes on the device of `reading`, if NVML has been started and such lists have not taken
 * more than one in `time_part` of the time. With 0 the time does not matter. */
void cuda_list_tenants(const struct call *call, struct cuda_reading reading, unsigned time_part);

/* pools.c */

/* Says in `event` that its block is from `pool`, and watches that pool from now on. A pool of 0 is the
 * current one of the device with this ordinal. */
void cuda_note_pool(const struct call *call, struct event *event, cuda_handle pool, int ordinal);
/* Records the size of each watched pool, and of the one for graphs on the device of `reading`. The
 * caller has begun asking. */
void cuda_read_pools(const struct call *call, struct cuda_reading reading);
/* Stops watching the pools on the device with this id, which are about to go, and passes each to `ended`. The
 * caller has paused the questions. */
void cuda_end_pools_on(struct call *call, uint16_t device,
                       void (*ended)(struct call *call, cuda_handle pool));

/* objects.c */

/* Records the object or the failure of a call that makes one of `kind`, and returns `result`. `event` may
 * name a device and a size. */
int cuda_object_made(struct call *call, struct event event, int result, const cuda_handle *handle,
                     struct cuda_reading before);
/* Forwards and records a call that takes only the object to destroy, and returns its result. */
int cuda_destroy_object(struct call *call, enum cuda_kind kind, cuda_handle handle);

/* Calls the real function, which makes an object of this kind in `*handle`, and records that with its cost.
 * Returns the result. */
#define FORWARD_CREATION(call, kind_, handle, ...)                                                           \
    ({                                                                                                       \
        struct cuda_reading before_ = cuda_read_before(call, kind_);                                         \
        cuda_object_made(call, (struct event){.kind = (kind_)}, FORWARD(int, call, __VA_ARGS__), handle,     \
                         before_);                                                                           \
    })

/* launch.c */

/* Records the failure of a call that asked for no size, if `result` says that memory ran out. Returns
 * `result`. */
int cuda_needed_memory(struct call *call, int result);
/* Records that the thread is past such a failure, if its last was one. */
void cuda_note_success(struct call *call);
/* Does one of those two for a launch, counts it, and returns `result`. */
int cuda_launched(struct call *call, int result);

/* memory.c */

/* Serves cuda_admits() while failures are injected. */
bool cuda_admits_injecting(struct call *call, const struct event *event);

/* Is call_admits(), but finds the device if `event` has none, and sets the runtime's last error on a refusal.
 */
static inline bool cuda_admits(struct call *call, const struct event *event)
{
    return !settings_inject() || call->silent || cuda_admits_injecting(call, event);
}

/* Adds the device to the event of a failed allocation, and what was free there if memory ran out. It asks the
 * driver. */
void cuda_describe_failure(const struct call *call, struct event *event);
/* Records the outcome of the allocation that `event` describes, and returns `result`. Unless `scoped`, the
 * block outlives its context. */
int cuda_allocated(struct call *call, struct event *event, int result, const cuda_handle *handle,
                   bool scoped);
/* Forwards and records a call that takes only the handle to release, and returns its result. */
int cuda_release(struct call *call, enum cuda_kind kind, cuda_handle handle);
/* Records the result of a release, and returns it. */
int cuda_released(struct call *call, int result);

/* Calls the real function unless the injector refuses, and returns the result either way. */
#define FORWARD_ALLOCATION(call, event, ...)                                                                 \
    (cuda_admits(call, event) ? FORWARD(int, call, __VA_ARGS__) : CUDA_OUT_OF_MEMORY)

/* graph.c and capture.c */

/* Returns whether any graph of this process has had a memory node. */
bool cuda_has_plans(void);
/* Notes that a graph or an executable was made, so that the next launch of any is recorded. */
void cuda_note_new_graph(void);
/* Returns the graph into which work on `stream` goes instead of running, or 0. */
cuda_handle cuda_capturing_graph(const struct call *call, cuda_handle stream);
/* Notes that the captures which were open in `context` have ended with it. */
void cuda_abandon_captures(cuda_handle context);
/* Records that each launch of `graph` allocates `block` at `pointer`. */
void cuda_plan_allocation(struct call *call, cuda_handle graph, cuda_handle pointer, struct event block);
/* Records that each launch of `graph` frees `pointer`. */
void cuda_plan_free(struct call *call, cuda_handle graph, cuda_handle pointer);
/* Records a node that allocates or frees, if `result` says that it was added to `graph`. Returns `result`. */
int cuda_added_memory_node(struct call *call, int result, cuda_handle graph, const struct cuda_node *node);
/* Records that `executable` does what `graph` does, if `result` says that it was made. Returns `result`. */
int cuda_instantiated(struct call *call, int result, const cuda_handle *executable, cuda_handle graph,
                      uint64_t flags);

#endif

/* What the families need to know of the library behind a call. HIP copies CUDA's calls under other names, so
 * most wrappers in this folder serve both, and this is where the two differ. */
#ifndef SHIM_CUDA_DRIVER_H
#define SHIM_CUDA_DRIVER_H

#include "apis/cuda/types.h"
#include "calls/call.h"
#include "calls/devices.h"

/* Indices into a driver's kinds. */
enum cuda_kind {
    KIND_CUDA_MEMORY = 1,
    KIND_CUDA_PINNED,
    KIND_CUDA_REGISTERED,
    KIND_CUDA_IPC,
    KIND_CUDA_ARRAY,
    KIND_CUDA_MIPMAP,
    KIND_CUDA_PHYSICAL,
    KIND_CUDA_MAPPING,
    KIND_CUDA_CONTEXT,
    KIND_CUDA_STREAM,
    KIND_CUDA_EVENT,
    KIND_CUDA_MODULE,
    KIND_CUDA_LIBRARY,
    KIND_CUDA_LINKER,
    KIND_CUDA_TEXTURE,
    KIND_CUDA_SURFACE,
    KIND_CUDA_GRAPH,
    KIND_CUDA_EXECUTABLE,
    KIND_CUDA_POOL,
    KIND_CUDA_RESERVATION,
    KIND_CUDA_GRAPHICS,
    KIND_CUDA_EXTERNAL_MEMORY,
    KIND_CUDA_SEMAPHORE,
    KIND_CUDA_GREEN_CONTEXT,
    KIND_CUDA_COUNT,
};

/* The functions through which the shim asks a driver something. Each has the same parameters in both APIs. */
enum cuda_question {
    QUESTION_DEVICE_COUNT,
    QUESTION_CURRENT_DEVICE,
    QUESTION_MEMORY_INFO,
    QUESTION_POINTER_ATTRIBUTE,
    QUESTION_IS_CAPTURING,
    QUESTION_CAPTURE_INFO,
    QUESTION_CAPTURE_MODE,
    QUESTION_CURRENT_POOL,
    QUESTION_POOL_ATTRIBUTE,
    QUESTION_GRAPH_POOL_ATTRIBUTE,
    QUESTION_COUNT,
};

enum {
    WATCH_BITS = 10,
};

/* The driver's own pools that pools.c watches. It starts as zeros. */
struct cuda_pools {
    cuda_handle watches[1 << WATCH_BITS];
    bool watches_any;
    /* By a device's ordinal. Each is watched, or is 0. */
    cuda_handle current[MOST_DEVICES];
};

/* NVIDIA's driver, or one copy of HIP's runtime. */
struct cuda_driver {
    struct kind kinds[KIND_CUDA_COUNT];
    struct helper questions[QUESTION_COUNT];
    struct cuda_pools *pools;
    struct call_name pool_trimmer, graph_trimmer;
    /* The recorder whose trace describes all the devices. A forked child has another. */
    struct recorder *devices_described_in;
    uint16_t device_ids[MOST_DEVICES]; /* in that trace, by ordinal, or 0 until one is used */
    bool has_one_device;               /* false until the devices are described */
    device_describer *describe;
    /* A bit for each kind of object that ends with its context. */
    uint32_t scoped_objects;

    /* This is NULL for NVIDIA's driver. A library that has it is its own runtime: any call starts it,
     * and any call can change the error that the program will read next. So it is not asked anything before a
     * call of the program's has succeeded, nor after one that has failed. */
    const struct cuda_sole_runtime *sole;
};

struct cuda_sole_runtime {
    /* Is helper_find() for one of the driver's questions. */
    void *(*find)(struct cuda_driver *driver, struct helper *question);
    /* Removes the error that a failed question has left for the program to find. */
    void (*clear_error)(struct cuda_driver *driver);
    /* Returns the handle that stands for the context of the device with this id, whose start it records. */
    cuda_handle (*context_on)(struct call *call, uint16_t device);
    /* Completes the event of a failed allocation, and leaves the program the error that it is due. */
    void (*describe_failure)(struct call *call, struct event *event);
};

extern struct cuda_driver nvidia_driver __attribute__((visibility("hidden")));

/* Returns the driver behind a call of either API. */
static inline struct cuda_driver *driver_of(const struct call *call)
{
    return (struct cuda_driver *)((char *)call->kinds - offsetof(struct cuda_driver, kinds));
}

/* Returns the function that answers `question`, or NULL if the driver has none. */
static inline void *question_address(struct cuda_driver *driver, struct helper *question)
{
    if (__builtin_expect(__atomic_load_n(&question->generation, __ATOMIC_ACQUIRE) ==
                             __atomic_load_n(&helper_generation, __ATOMIC_RELAXED),
                         1))
        return __atomic_load_n(&question->address, __ATOMIC_RELAXED);
    return driver->sole ? driver->sole->find(driver, question) : helper_find(question);
}

/* Is ASK() for the function that the struct helper `helper` stands for in `driver`. */
#define ASK_HELPER(driver, helper, ...)                                                                      \
    ({                                                                                                       \
        int (*function_)(TYPES_OF(__VA_ARGS__)) = question_address(driver, helper);                          \
        int answer_ = function_ ? function_(__VA_ARGS__) : -1;                                               \
        if (__builtin_expect(answer_ > 0, 0) && (driver)->sole)                                              \
            (driver)->sole->clear_error(driver);                                                             \
        answer_;                                                                                             \
    })

/* Is ASK() for one of the questions above, which is named without its prefix. */
#define ASK_DRIVER(driver, question, ...)                                                                    \
    ASK_HELPER(driver, &(driver)->questions[QUESTION_##question], __VA_ARGS__)

#endif

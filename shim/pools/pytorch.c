/* PyTorch's caching allocator, its backward passes and its optimizers' steps. The allocator calls us with its
 * mutex held, so nothing here may wait for Python or call PyTorch. */
#include <string.h>
#include <unistd.h>

#include "pools/original.h"
#include "pools/passes.h"
#include "pools/pool.h"
#include "stack/stack.h"

enum {
    DEVICE_TYPE_CUDA = 1,
    /* Older builds for ROCm pass this, and newer ones CUDA's type. */
    DEVICE_TYPE_HIP = 6,
    /* Every release so far has fewer types of device than this. */
    DEVICE_TYPE_LIMIT = 64,
#if defined(__x86_64__)
    /* Where a function returns an object, the address for it comes before the arguments. */
    RESULT_ARGUMENTS = 1,
#else
    RESULT_ARGUMENTS = 0,
#endif
};

static struct pool pytorch = POOL("PyTorch", "tensor");

/* Returns the GPU's ordinal in a c10::Device, or -1 for any other device. The figures must be ones that an
 * allocator could have, or this is a release whose calls mean something else. */
static int gpu_ordinal(uintptr_t device, uint64_t bytes, uint64_t allocated, uint64_t reserved)
{
    int8_t type = (int8_t)device, index = (int8_t)(device >> 8);
    bool is_gpu = type == DEVICE_TYPE_CUDA || type == DEVICE_TYPE_HIP;

    if (type >= 0 && type < DEVICE_TYPE_LIMIT && !is_gpu)
        return -1;
    if (is_gpu && index >= 0 && bytes <= allocated && allocated <= reserved)
        return index;
    pool_step_back(&pytorch, "this release of PyTorch reports them in a way that is not known");
    return -1;
}

/* The arguments are the block, its bytes (negative for a free), the bytes allocated and reserved after the
 * call, and the device. */
static void watch_usage(const uintptr_t *arguments, void *const *frame)
{
    int64_t bytes = (int64_t)arguments[1];
    int ordinal = gpu_ordinal(arguments[4], bytes > 0 ? (uint64_t)bytes : 0, arguments[2], arguments[3]);

    if (ordinal >= 0 && bytes > 0)
        pool_allocated(&pytorch, frame, ordinal, arguments[0], (uint64_t)bytes);
    else if (ordinal >= 0 && bytes < 0)
        pool_freed(&pytorch, frame, ordinal, arguments[0]);
}

/* The arguments are the bytes asked for, those allocated and reserved, and the device. */
static void watch_out_of_memory(const uintptr_t *arguments, void *const *frame)
{
    int ordinal = gpu_ordinal(arguments[3], 0, arguments[1], arguments[2]);

    if (ordinal >= 0)
        pool_failed(&pytorch, frame, ordinal, arguments[0]);
}

/* Returns the hash of the pass that the std::shared_ptr at `address` points to. It covers the recorder,
 * because a forked child numbers its stacks afresh. */
static uint64_t hash_of_pass(const struct recorder *recorder, uintptr_t address)
{
    return stamp_with((uintptr_t)recorder, *(const uintptr_t *)address) | 1;
}

/* The arguments are the engine and the pass. Both are addresses of objects, as is that of the result. */
static void watch_backward(const uintptr_t *arguments, void *const *frame)
{
    static struct call_name name = {.name = "backward"};
    struct recorder *recorder = recorder_get();
    uint64_t hash = hash_of_pass(recorder, arguments[RESULT_ARGUMENTS + 1]);

    if (!recorder)
        return;
    /* A checkpoint runs a pass inside a pass, and that is no step. */
    if (!this_thread.working_for)
        pool_stepped(&name, frame);
    struct pass_caller caller = {.stack = stack_capture(recorder, frame),
                                 .thread = this_thread.id,
                                 .waiter = this_thread.working_for ? this_thread.waiter : (uint32_t)gettid(),
                                 .outer_stack = this_thread.working_for};
    pass_begin(hash, caller);
}

/* The arguments are the engine, and the pass of which the thread is about to run one operation. The thread
 * that began a pass does not work for itself. */
static void watch_operation(const uintptr_t *arguments, void *const *frame)
{
    struct pass_caller caller = {0};

    (void)frame;
    this_thread.working_for = 0;
    if (pass_find(hash_of_pass(recorder_get(), arguments[1]), &caller))
        this_thread.working_for = caller.thread == this_thread.id ? caller.outer_stack : caller.stack;
    if (this_thread.working_for)
        pool_works_for(caller.waiter);
}

/* The argument is a std::string, which in both of its forms begins with the address of its text. A mangled
 * name does not say what its function returns, so the argument is read with care. */
static void watch_label(const uintptr_t *arguments, void *const *frame)
{
    static struct call_name name = {.name = "Optimizer.step"};
    static const char label[] = "Optimizer.step#";
    char start[sizeof label - 1];
    uintptr_t text;

    if (peek(&text, arguments[RESULT_ARGUMENTS], sizeof text) && peek(start, text, sizeof start) &&
        memcmp(start, label, sizeof start) == 0)
        pool_stepped(&name, frame);
}

enum {
#define SYMBOL(name, ...) ROW_##name,
#include "pools/pytorch.def"
#undef SYMBOL
    ROW_COUNT
};

/* Is called by pytorch_entries.S with the registers that hold arguments. Returns PyTorch's own function. */
void *pytorch_watch(unsigned row, const uintptr_t *arguments, void *const *frame);

void *pytorch_watch(unsigned row, const uintptr_t *arguments, void *const *frame)
{
    static struct original originals[ROW_COUNT];
    int error = errno;

    switch (row) {
#define SYMBOL(name, watcher, symbol)                                                                        \
    case ROW_##name:                                                                                         \
        if (pool_is_followed(&pytorch))                                                                      \
            watcher(arguments, frame);                                                                       \
        errno = error;                                                                                       \
        return original_for(&originals[row], #symbol, frame[1]);
#include "pools/pytorch.def"
#undef SYMBOL
    default:
        return NULL;
    }
}

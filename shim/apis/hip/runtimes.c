/* The copies of HIP's runtime in the process. The shim puts its questions to the one that the program is
 * calling, since a question would start any other. */
#include <string.h>

#include "apis/hip/hip.h"
#include "link/copies.h"

static struct copies copies;
static struct hip_runtime runtimes[MOST_COPIES];
static __thread struct hip_runtime *latest;

static void *find_question(struct cuda_driver *driver, struct helper *question)
{
    return copy_find_helper(&copies.all[runtime_of(driver) - runtimes], question);
}

static const struct cuda_sole_runtime sole_runtime = {
    .find = find_question,
    .clear_error = hip_clear_error,
    .context_on = hip_context_on,
    .describe_failure = hip_describe_failure,
};

static void adopt(unsigned copy)
{
    static const char questions[QUESTION_COUNT][40] = {
        [QUESTION_DEVICE_COUNT] = "hipGetDeviceCount",
        [QUESTION_CURRENT_DEVICE] = "hipGetDevice",
        [QUESTION_MEMORY_INFO] = "hipMemGetInfo",
        [QUESTION_POINTER_ATTRIBUTE] = "hipPointerGetAttribute",
        [QUESTION_IS_CAPTURING] = "hipStreamIsCapturing",
        [QUESTION_CAPTURE_INFO] = "hipStreamGetCaptureInfo_v2",
        [QUESTION_CAPTURE_MODE] = "hipThreadExchangeStreamCaptureMode",
        [QUESTION_CURRENT_POOL] = "hipDeviceGetMemPool",
        [QUESTION_POOL_ATTRIBUTE] = "hipMemPoolGetAttribute",
        [QUESTION_GRAPH_POOL_ATTRIBUTE] = "hipDeviceGetGraphMemAttribute",
    };
    struct hip_runtime *runtime = memset(&runtimes[copy], 0, sizeof *runtime);
    struct cuda_driver *driver = &runtime->driver;

    hip_define_kinds(driver->kinds);
    for (unsigned question = 0; question < QUESTION_COUNT; question++)
        driver->questions[question].symbol = questions[question];
    driver->pools = &runtime->pools;
    driver->pool_trimmer = (struct call_name){.name = "hipMemPoolTrimTo"};
    driver->graph_trimmer = (struct call_name){.name = "hipDeviceGraphMemTrim"};
    driver->describe = hip_describe_device;
    /* hipDeviceReset leaves all other objects as they are. */
    driver->scoped_objects = 1U << KIND_CUDA_STREAM | 1U << KIND_CUDA_POOL;
    driver->sole = &sole_runtime;
    runtime->get_name.symbol = "hipDeviceGetName";
    runtime->get_capacity.symbol = "hipDeviceTotalMem";
    runtime->get_uuid.symbol = "hipDeviceGetUuid";
    runtime->get_last_error.symbol = "hipGetLastError";
    runtime->allocate.symbol = "hipMalloc";
}

void hip_begin(struct call *call, bool is_linked)
{
    static const struct copied_library library = {&hip_api, .mark = "hipApiName", adopt};

    latest = &runtimes[copy_for_call(&copies, &library, &hip_api.hooks[call->hook], &call->real,
                                     is_linked ? call->frame[1] : NULL)];
    call->kinds = latest->driver.kinds;
}

struct hip_runtime *hip_latest_runtime(void)
{
    return latest;
}

bool hip_is_running(void)
{
    for (const struct hip_runtime *runtime = runtimes; runtime < runtimes + MOST_COPIES; runtime++)
        if (cuda_knows_devices(&runtime->driver))
            return true;
    return false;
}

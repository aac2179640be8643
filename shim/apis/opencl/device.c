/* Which OpenCL device a call means, what the program is told of its size, and extension lookups. */
#include <stdio.h>
#include <string.h>

#include "apis/opencl/opencl.h"
#include "calls/devices.h"

enum {
    MOST_LISTED = 64,
};

/* A context over several devices may put a buffer on any of them, so they count as one. Its key is the first
 * device's pointer with the number of the others in the bits that a pointer leaves free. */
enum {
    OTHERS_SHIFT = 56,
};

static bool device_info(cl_device_id device, cl_device_info what, void *value, size_t size)
{
    return ASK(clGetDeviceInfo, device, what, size, value, (size_t *)NULL) == CL_SUCCESS;
}

static cl_uint list_platform(cl_platform_id platform, cl_device_id devices[MOST_LISTED])
{
    cl_uint count = 0;

    if (ASK(clGetDeviceIDs, platform, (cl_device_type)CL_DEVICE_TYPE_ALL, (cl_uint)MOST_LISTED, devices,
            &count))
        return 0;
    return count < MOST_LISTED ? count : MOST_LISTED;
}

/* A sub-device shares the memory of the listed device that it is part of. Returns that device, and stores its
 * place in the platform's list. */
static cl_device_id listed_ancestor(cl_platform_id platform, cl_device_id device, unsigned *ordinal)
{
    cl_device_id all[MOST_LISTED], parent = NULL;
    cl_uint count = list_platform(platform, all);

    while (count) {
        for (cl_uint i = 0; i < count; i++) {
            if (all[i] == device) {
                *ordinal = i;
                return device;
            }
        }
        if (!device_info(device, CL_DEVICE_PARENT_DEVICE, &parent, sizeof(cl_device_id)) || !parent)
            break;
        device = parent;
    }
    return device;
}

static void describe(uint64_t key, struct device_description *description)
{
    static const unsigned char no_uuid[DEVICE_UUID_SIZE];
    cl_device_id device = (cl_device_id)(key & ((1ULL << OTHERS_SHIFT) - 1));
    unsigned members = (unsigned)(key >> OTHERS_SHIFT) + 1;
    cl_platform_id platform = NULL;
    cl_ulong capacity = 0;

    description->api = "opencl";
    device_info(device, CL_DEVICE_PLATFORM, &platform, sizeof(cl_platform_id));
    if (platform)
        device = listed_ancestor(platform, device, &description->ordinal);
    device_info(device, CL_DEVICE_NAME, description->name, sizeof description->name - 1);
    device_info(device, CL_DEVICE_GLOBAL_MEM_SIZE, &capacity, sizeof capacity);
    description->capacity = capacity * members;
    if (platform) {
        ASK(clGetPlatformInfo, platform, (cl_platform_info)CL_PLATFORM_NAME, sizeof description->platform - 1,
            &description->platform[0], (size_t *)NULL);
        opencl_consider_watching(platform, description->platform);
    }
    if (members > 1) {
        size_t length = strnlen(description->name, sizeof description->name / 2);
        snprintf(description->name + length, sizeof description->name - length, " and %u more in one context",
                 members - 1);
        description->ordinal += members * MOST_LISTED;
        return;
    }
    description->has_uuid =
        device_info(device, CL_DEVICE_UUID_KHR, description->uuid, sizeof description->uuid) &&
        memcmp(description->uuid, no_uuid, sizeof no_uuid) != 0;
}

/* The idle devices too: they keep the report's numbers the same as the program's, and show an imbalance. */
static __attribute__((noinline)) void describe_platform(cl_device_id device)
{
    cl_device_id all[MOST_LISTED];
    cl_platform_id platform;

    if (device_info(device, CL_DEVICE_PLATFORM, &platform, sizeof(cl_platform_id)))
        for (cl_uint i = 0, count = list_platform(platform, all); i < count; i++)
            device_id((uintptr_t)all[i], describe);
}

static uint16_t group_id(cl_device_id first, size_t members)
{
    /* A forked child has another recorder. */
    static struct recorder *platform_described_in;
    struct recorder *recorder = recorder_get();

    if (!recorder || !first)
        return 0;
    if (__atomic_load_n(&platform_described_in, __ATOMIC_RELAXED) != recorder) {
        describe_platform(first);
        __atomic_store_n(&platform_described_in, recorder, __ATOMIC_RELAXED);
    }
    return device_id((uintptr_t)first | (uint64_t)(members - 1) << OTHERS_SHIFT, describe);
}

uint16_t opencl_device(cl_device_id device)
{
    return group_id(device, 1);
}

/* Returns how many devices it stored. */
static size_t list_context(cl_context context, cl_device_id devices[MOST_LISTED])
{
    size_t size = 0;

    if (!context || ASK(clGetContextInfo, context, (cl_context_info)CL_CONTEXT_DEVICES,
                        MOST_LISTED * sizeof(cl_device_id), devices, &size))
        return 0;
    return size / sizeof(cl_device_id);
}

/* Asked every time, because a new context can get an old one's handle. */
uint16_t opencl_context_device(cl_context context)
{
    cl_device_id devices[MOST_LISTED];
    size_t count = list_context(context, devices);

    return count ? group_id(devices[0], count) : 0;
}

uint64_t opencl_largest_buffer(cl_context context)
{
    cl_device_id devices[MOST_LISTED];
    size_t count = list_context(context, devices);
    cl_ulong largest = 0, limit;

    for (size_t i = 0; i < count && i < MOST_LISTED; i++)
        if (device_info(devices[i], CL_DEVICE_MAX_MEM_ALLOC_SIZE, &limit, sizeof limit) && limit > largest)
            largest = limit;
    return largest;
}

uint16_t opencl_queue_device(cl_command_queue queue)
{
    cl_context context = NULL;

    ASK(clGetCommandQueueInfo, queue, (cl_command_queue_info)CL_QUEUE_CONTEXT, sizeof(cl_context), &context,
        (size_t *)NULL);
    return opencl_context_device(context);
}

cl_int opencl_device_info(struct call *call, cl_device_id device, cl_device_info what, size_t size,
                          void *value, size_t *needed)
{
    cl_int status = FORWARD(cl_int, call, device, what, size, value, needed);
    cl_ulong bytes;

    if (status == CL_SUCCESS && value && size >= sizeof bytes &&
        (what == CL_DEVICE_GLOBAL_MEM_SIZE || what == CL_DEVICE_MAX_MEM_ALLOC_SIZE)) {
        memcpy(&bytes, value, sizeof bytes);
        bytes = device_capacity(bytes);
        memcpy(value, &bytes, sizeof bytes);
    }
    return status;
}

static void *substitute(const char *name, void *function)
{
    struct hook *hook = hook_named(name);

    return hook && hook_api(hook) == &opencl_api ? hook_substitute(hook, function) : function;
}

void *opencl_get_extension(struct call *call, const char *name)
{
    return substitute(name, FORWARD(void *, call, name));
}

void *opencl_get_platform_extension(struct call *call, cl_platform_id platform, const char *name)
{
    return substitute(name, FORWARD(void *, call, platform, name));
}

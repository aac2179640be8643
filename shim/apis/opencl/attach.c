/* What attach needs to know of OpenCL. Only the loader is probed, since a vendor's library may call its own
 * exports, which the program did not. */
#include "apis/opencl/types.h"
#include "calls/probed.h"

/* The only `const void *` that a wrapper reads is a sub-buffer's region. */
// clang-format off
#define POINTEE_BYTES(type) _Generic(*(type *)NULL, \
    POINTER_TO(cl_int), POINTER_TO(cl_uint), POINTER_TO(cl_event), \
    POINTER_TO(const cl_image_format), POINTER_TO(const cl_image_desc), \
    const void *: sizeof(cl_buffer_region), cl_kernel *: HANDLE_ARRAY, void **: HANDLE_ARRAY, default: 0)
// clang-format on

static const struct probed_function functions[] = {
#define OPENCL(symbol, version, template, detail, type, ...) PROBED_FUNCTION(symbol, __VA_ARGS__)
#include "apis/opencl/symbols.def"
};

static const char unified_memory[] =
    "Intel's unified memory calls bypass the OpenCL loader, so attach does not see them; `gputrace run` does";

const struct probed_api opencl_probed = {
    .functions = functions,
    .function_count = sizeof functions / sizeof *functions,
    .unprobed_calls =
        (const char *const[]){"clGetExtensionFunctionAddress", "clGetExtensionFunctionAddressForPlatform",
                              "clGetDeviceInfo", NULL},
    .blind_spots =
        (const struct blind_spot[]){{"libigdrcl", unified_memory}, {"libintelocl", unified_memory}, {0}},
};

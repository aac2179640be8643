// AMD's header as a C compiler sees it. For C++ it overloads many names, which then have no one type.
#pragma GCC system_header

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define __HIP_PLATFORM_AMD__
#pragma push_macro("__cplusplus")
#undef __cplusplus
extern "C" {
#include <hip/hip_runtime_api.h>
}
#pragma pop_macro("__cplusplus")

// From HIP 6 on this is a macro for the form with the later properties.
#undef hipGetDeviceProperties

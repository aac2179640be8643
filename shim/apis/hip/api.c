/* HIP as link/ knows it. */
#include "apis/hip/hip.h"

/* A call has no kinds until hip_begin() has found its runtime. `begun` and `entry` are the call and the
 * number of its entry point in the body that calls/entry_points.h makes. */
#define HIP(symbol, call, version, implementation, ...)                                                      \
    HOOK(symbol, call, LAYER_SOLE, VERSIONED, version, (hip_begin(begun, entry == 0), implementation), int,  \
         __VA_ARGS__)

#define API_SYMBOLS "apis/hip/symbols.def"
#define API_KINDS NULL
#define WITHOUT_DRIVER(type, last_argument) HIP_NO_DEVICE
#include "calls/entry_points.h"

const struct api hip_api = {
    API_HOOKS,
    .prefix = "hip",
    .libraries = (const char *const[]){"libamdhip64", NULL},
};

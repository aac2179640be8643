/* HIP as link/ knows it. */
#include "apis/hip/hip.h"

/* A call has no kinds until hip_begin() has found its runtime. */
#define HIP(symbol, call_name, version, implementation, ...)                                                 \
    static inline int symbol##_begun(struct call *call, PARAMETERS(__VA_ARGS__))                             \
    {                                                                                                        \
        hip_begin(call);                                                                                     \
        return implementation(call, ARGUMENTS(__VA_ARGS__));                                                 \
    }
#include "apis/hip/symbols.def"
#undef HIP

#define HIP(symbol, call, version, implementation, ...)                                                      \
    HOOK(symbol, call, LAYER_SOLE, VERSIONED, version, symbol##_begun, int, __VA_ARGS__)

#define API_SYMBOLS "apis/hip/symbols.def"
#define API_KINDS NULL
#define WITHOUT_DRIVER(type, last_argument) HIP_NO_DEVICE
#include "calls/entry_points.h"

const struct api hip_api = {
    API_HOOKS,
    .prefix = "hip",
    .libraries = (const char *const[]){"libamdhip64", NULL},
};

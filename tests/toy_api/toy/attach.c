/* All that attach needs to follow the toy API. */
#include "calls/probed.h"

#define POINTEE_BYTES(type) _Generic(*(type *)NULL, POINTER_TO(void *), default : 0)

static const struct probed_function functions[] = {
#define HOOK(symbol, call, layer, exports, version, implementation, type, ...)                               \
    PROBED_FUNCTION(symbol, __VA_ARGS__)
#include "symbols.def"
};

const struct probed_api toy_probed = {
    .functions = functions,
    .function_count = sizeof functions / sizeof *functions,
};

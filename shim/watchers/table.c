#include "link/watchers.h"
#include "pools/attach.h"
#include "ranges/roctx.h"

const struct watcher watchers[] = {
    {"PyInit_memory", cupy_found},        {"GetPjrtApi", jax_found},
    {"cuInit", tensorflow_found},         {"roctxRangePushA", roctx_push_found},
    {"roctxRangePop", roctx_pop_found},   {"roctxRangeStartA", roctx_start_found},
    {"roctxRangeStop", roctx_stop_found}, {0},
};

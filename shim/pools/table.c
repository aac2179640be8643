#include "link/watchers.h"
#include "pools/attach.h"

const struct watcher watchers[] = {
    {"PyInit_memory", cupy_found},
    {"GetPjrtApi", jax_found},
    {"cuInit", tensorflow_found},
    {0},
};

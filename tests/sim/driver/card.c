/* card.c: what fills a device besides the program's blocks. The driver takes memory for its own objects,
 * pools keep what was freed, and another process can live there too. */
#include "sim.h"

#include "../sim_cuda.h"

#include <stdlib.h>

#define DEFAULT_MODULE_BYTES ((size_t)4 << 20)

struct prices prices;
struct card cards[MOST_DEVICES];
static size_t tenant_growth;

static size_t setting(const char *name, size_t fallback)
{
    const char *text = getenv(name);
    char *end;

    if (!text || !*text)
        return fallback;
    size_t value = strtoull(text, &end, 10);
    if (*end)
        abort(); /* Carrying on with another size would let a test check something it did not mean to. */
    return value;
}

__attribute__((constructor)) static void read_settings(void)
{
    prices = (struct prices){.context = setting("SIM_CUDA_CONTEXT_BYTES", 0),
                             .module = setting("SIM_CUDA_MODULE_BYTES", DEFAULT_MODULE_BYTES),
                             .object = setting("SIM_CUDA_OBJECT_BYTES", 0),
                             .stream = setting("SIM_CUDA_STREAM_BYTES", 0),
                             .launch = setting("SIM_CUDA_LAUNCH_BYTES", 0),
                             .graph_pool = setting("SIM_CUDA_GRAPH_POOL_BYTES", 0)};
    cards[0].tenant = setting("SIM_CUDA_TENANT_BYTES", 0);
    tenant_growth = setting("SIM_CUDA_TENANT_GROWTH", 0);
}

static bool has_room(CUdevice device, size_t bytes)
{
    return bytes <= device_capacity() - ledger_device_usage(device);
}

CUresult card_charge(CUdevice device, size_t bytes)
{
    if (!has_room(device, bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    cards[device].driver += bytes;
    return CUDA_SUCCESS;
}

void card_let_tenant_grow(void)
{
    if (tenant_growth && device_count() && has_room(0, tenant_growth))
        cards[0].tenant += tenant_growth;
}

EXPORT int sim_cuda_device_use(int device, size_t *own, size_t *tenant)
{
    ENTER();
    TRY(device_check(device));
    *tenant = cards[device].tenant;
    *own = ledger_device_usage(device) - *tenant;
    return CUDA_SUCCESS;
}

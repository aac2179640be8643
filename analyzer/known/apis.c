#include "known/apis.h"

bool call_is_stream_ordered(const char *call)
{
    return mentions(call, "AllocAsync|MallocAsync|FromPoolAsync");
}

bool call_pins_host_memory(const char *call)
{
    return mentions(call, "AllocHost|MallocHost|HostAlloc|HostRegister");
}

/* The first row that fits counts. `files` are those of a source or a module in the stack; NULL fits all. */
static const struct {
    const char *api, *files, *choice;
} device_choices[] = {
    {"cuda", "/torch/", "with torch.cuda.set_device"},
    {"cuda", "/cupy/", "with cupy.cuda.Device(number).use()"},
    {"cuda", "/numba/|/numba_cuda/", "with numba.cuda.select_device"},
    {"cuda", NULL, "with cudaSetDevice"},
};

static bool passes_through(const GArray *frames, const char *files)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (mentions(symbol->path, files) || mentions(symbol->module, files))
            return true;
    return false;
}

const char *how_to_choose_device(const struct device *device, const GArray *frames)
{
    for (size_t row = 0; row < G_N_ELEMENTS(device_choices); row++) {
        const char *files = device_choices[row].files;
        if (g_strcmp0(device_choices[row].api, device->api) == 0 && (!files || passes_through(frames, files)))
            return device_choices[row].choice;
    }
    return NULL;
}

/* lookup.c: cuGetProcAddress, which picks a function by base name, ABI version and default stream. */
#include "sim.h"

#include <cudaTypedefs.h>
#include <string.h>

/* A row compiles only if cudaTypedefs.h knows that version of that call, with that function's type. */
#define TYPED(type, function) _Generic(&function, type : (void *)function)
#define FORM(name, version, function)                                                                        \
    {                                                                                                        \
#name, version, false, TYPED(PFN_##name##_v##version, function)                                      \
    }
#define PER_THREAD_FORM(name, version, suffix, function)                                                     \
    {                                                                                                        \
#name, version, true, TYPED(PFN_##name##_v##version##suffix, function)                               \
    }

static const struct form {
    const char *name;
    int version;
    bool is_per_thread;
    void *function;
} forms[] = {
#include "forms.def"
};

/* Only the rig's driver defines this, which has a stub for every call that is not simulated. */
__attribute__((weak, visibility("hidden"))) void *look_up_beyond_simulator(const char *name);

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *output_status)
{
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    bool wants_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;

    if (!name || !function || version > DRIVER_VERSION ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    *function = NULL;
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (strcmp(form->name, name) != 0 || (form->is_per_thread && !wants_per_thread))
            continue;
        if (form->version <= version)
            *function = form->function;
        status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND && look_up_beyond_simulator) {
        *function = look_up_beyond_simulator(name);
        if (*function)
            status = CU_GET_PROC_ADDRESS_SUCCESS;
    }
    if (output_status)
        *output_status = status;
    return CUDA_SUCCESS;
}

/* The older form has no status to report a miss in, so it returns an error. */
EXPORT CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    ENTER_IN_ANY_STATE();
    TRY(look_up(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

EXPORT CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                                    CUdriverProcAddressQueryResult *status)
{
    ENTER_IN_ANY_STATE();
    return look_up(name, function, version, flags, status);
}

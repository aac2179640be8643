#include "known/upkeep.h"

#include "known/freeing.h"
#include "known/tensors.h"

/* A framework makes its handles lazily and keeps them. One that the user's own call made is theirs to
 * destroy. */
static bool is_frameworks_handle(const GArray *frames)
{
    if (!set_up_in(frames))
        return false;
    if (is_later_use_of_handle(frames))
        return true;
    g_autoptr(GArray) callers = g_array_copy((GArray *)frames);
    while (set_up_in(callers))
        g_array_remove_index(callers, 0);
    return is_made_by_library(callers);
}

/* PyTorch keeps cuBLAS's workspaces, and the random state for the dropout of all recurrent layers. */
static bool is_tensor_of_framework(const GArray *frames)
{
    return tensor_work_in(frames) == WORK_MAKES_WORKSPACE ||
           frames_mention(frames, "^at::native::_cudnn_init_dropout_state");
}

/* Python runs a library's top level once, however many tests import it. */
static bool is_import_of_library(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        if (symbol->is_user)
            break;
        if (symbol->language == LANGUAGE_PYTHON && mentions(symbol->function, "^_find_and_load"))
            return true;
    }
    return false;
}

enum upkeep upkeep_in(const GArray *frames, const char *pool, const struct process *process,
                      const struct library **library)
{
    bool makes_tensor = is_tensor(frames, pool);
    const struct library *owner = pool || makes_tensor ? NULL : library_in(frames);

    if (owner && owner->keeping == KEEPS_A_CACHE && !library_is_switched_off(owner, process)) {
        *library = owner;
        return UPKEEP_SLAB;
    }
    if (makes_tensor && is_tensor_of_framework(frames))
        return UPKEEP_SET_UP;
    return (!pool && is_frameworks_handle(frames)) || is_import_of_library(frames) ? UPKEEP_SET_UP
                                                                                   : NO_UPKEEP;
}

const char *followed_pool_of(const struct library *library)
{
    static const char *const frameworks[] = {PYTORCH_POOL, "TensorFlow", "JAX", "CuPy"};

    for (size_t i = 0; i < G_N_ELEMENTS(frameworks); i++)
        if (g_str_has_prefix(library->name, frameworks[i]))
            return frameworks[i];
    return NULL;
}

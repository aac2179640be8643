#include "known/phases.h"

static const char *const shutdown_functions[] = {
    "exit",     "__GI_exit",          "__run_exit_handlers", "__cxa_finalize",
    "_dl_fini", "quick_exit",         "Py_Finalize",         "Py_FinalizeEx",
    "Py_Exit",  "finalize._exitfunc", "_exitfunc",           "java.lang.Shutdown.runHooks",
    NULL};

static const struct symbol *outermost_python(const GArray *frames)
{
    for (guint i = frames->len; i--;)
        if (frame_at(frames, i)->language == LANGUAGE_PYTHON)
            return frame_at(frames, i);
    return NULL;
}

static bool is_script(const struct symbol *symbol)
{
    return mentions(symbol->function, "^<module>|^_run_module_as_main");
}

bool is_shutdown(const GArray *freeing, const GArray *allocating)
{
    FOR_EACH_VALUE (const struct symbol, symbol, freeing)
        if (symbol->function && (symbol->language == LANGUAGE_NATIVE || !symbol->is_user) &&
            g_strv_contains(shutdown_functions, symbol->function))
            return true;
    /* The interpreter's own frames are folded away, so its `atexit` shows only as code that the script is not
     * running, on the thread that ran the script. */
    const struct symbol *freer = outermost_python(freeing), *maker = outermost_python(allocating);
    return freer && maker && is_script(maker) && !is_script(freer) &&
           frames_mention(freeing, "^__libc_start");
}

bool names_model_loading(const GArray *frames)
{
    return frames_mention(frames, "weight|Weight|state_dict|pretrained|checkpoint|Checkpoint|safetensors|"
                                  "load_model|loadModel|LoadModel|build_model|buildModel|Module._apply");
}

bool names_preparation(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->is_user &&
            mentions(symbol->function,
                     "^load|::load|.load|_load|upload|^init|::init|.init|_init(|setup|set_up|"
                     "setUp|prepare|prealloc|warm"))
            return true;
    return names_model_loading(frames);
}

#include "known/collectors.h"

#include "known/libraries.h"
#include "known/words.h"

/* In order: a program's own trim or a language's collector may well call the pool's collector. */
static const struct {
    enum collector collector;
    const char *functions;
} collectors[] = {
    {JAVA_COLLECTOR, "java.lang.ref.|jdk.internal.ref.|sun.misc.Cleaner|.finalize|"
                     "com.sun.jna.internal.Cleaner|DeallocatorThread"},
    {PYTHON_COLLECTOR, "gc_collect|PyGC_Collect|delete_garbage|collect_with_callback|_Py_RunGC|"
                       "PyObject_GC_New|PyObject_GC_Alloc|PyObject_GC_Malloc|PyObject_GC_Link|"
                       "PyType_GenericAlloc"},
    {EXPLICIT_TRIM, "emptyCache|empty_cache|deviceGC|af_device_gc|trim|Trim|shrink|Shrink"},
    {POOL_COLLECTOR, "collect_cache|collect_unused|flush_cache|flushCache|free_cached|release_cached|"
                     "cleanDeviceMemoryManager|signalMemoryCleanup|release_available_cached_blocks|"
                     "free_all_blocks|free_held|try_to_free_memory|FreeAllCached"},
};

static const char *const allocating_verbs[] = {"alloc", "acquire", "obtain", "create", "reserve",
                                               "get",   "take",    "new",    NULL};

static bool names_garbage(const char *function)
{
    static const char *const abbreviations[] = {"gc", NULL};
    static const char *const words[] = {"garbage", NULL};

    return name_has_word(function, abbreviations) || name_contains(function, words);
}

enum collector collector_in(const GArray *frames, guint count)
{
    for (size_t row = 0; row < G_N_ELEMENTS(collectors); row++)
        for (guint i = 0; i < count; i++)
            if (mentions(frame_at(frames, i)->function, collectors[row].functions))
                return collectors[row].collector;
    for (guint i = 0; i < count; i++) {
        const char *function = frame_at(frames, i)->function;
        /* pool_collect is a collector, and collect_results is not. */
        if (names_garbage(function) || name_ends_with(function, "collect"))
            return POOL_COLLECTOR;
    }
    return NO_COLLECTOR;
}

bool names_garbage_collector(const GArray *frames)
{
    enum collector collector = collector_in(frames, frames->len);
    const struct library *library = library_in(frames);

    if (collector == JAVA_COLLECTOR || collector == PYTHON_COLLECTOR)
        return true;
    if (library && library->keeping == KEEPS_A_CACHE)
        return false;
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (names_garbage(symbol->function))
            return true;
    return false;
}

bool names_making_room(const GArray *frames, guint count)
{
    static const char *const words[] = {"room", "purge",  "reclaim", "flush",  "sweep",
                                        "trim", "shrink", "idle",    "unused", NULL};

    for (guint i = 0; i < count; i++)
        if (name_has_word(frame_at(frames, i)->function, words))
            return true;
    return false;
}

bool names_librarys_emptying(const GArray *frames)
{
    static const char *const words[] = {"reset", "clear", "flush", NULL};

    /* An object's finalizer runs whoever drops it, so the function that counts is the next one out. */
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->language == LANGUAGE_PYTHON && !mentions(symbol->function, "__del__"))
            return !symbol->is_user && name_has_word(symbol->function, words);
    return false;
}

bool names_allocator(const char *function)
{
    static const char *const nouns[] = {"pool", "cache", "buffer", "memory", NULL};

    return name_contains(function, allocating_verbs) || name_contains(function, nouns);
}

bool names_replacement(const char *function)
{
    static const char *const replacing[] = {"resize",  "realloc",  "reallocate", "reshape", "reset",
                                            "replace", "recreate", "rebuild",    "update",  "assign",
                                            "upload",  "publish",  "swap",       "push",    "enqueue",
                                            "submit",  "lru",      "ring",       "queue",   NULL};
    static const char *const working[] = {"main",    "work",     "worker",  "loop",     "run",
                                          "thread",  "step",     "stage",   "serve",    "handle",
                                          "produce", "producer", "consume", "consumer", NULL};

    return name_has_word(function, replacing) ||
           (name_has_word(function, working) && !name_contains(function, allocating_verbs));
}

bool names_pool(const GArray *frames)
{
    static const char *const pools[] = {"pool", "cache", "caching", "arena", "slab", "lru", NULL};
    /* Threads have pools too, and so have the layers of a network. */
    static const char *const others[] = {"thread",   "worker", "max",         "avg",     "average",
                                         "adaptive", "roi",    "global_pool", "pooling", "pool1d",
                                         "pool2d",   "pool3d", "forward",     NULL};

    for (guint i = 0, user = first_user_frame(frames); i < frames->len && i <= user; i++) {
        const char *function = frame_at(frames, i)->function;
        if (name_contains(function, pools) && !name_contains(function, others))
            return true;
    }
    return false;
}

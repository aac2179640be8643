/* A framework that cannot be interposed is met where it is loaded: at the dlsym of its entry point. */
#ifndef SHIM_WATCHERS_H
#define SHIM_WATCHERS_H

struct watcher {
    const char *symbol;
    /* Is called when the code at `caller` has found `symbol` in a library that it names. Returns what the
     * caller gets instead, or NULL to leave the look-up as it is. */
    void *(*found)(void *function, const void *caller);
};

/* Every watcher, and then one without a symbol. watchers/table.c defines it. */
extern const struct watcher watchers[] __attribute__((visibility("hidden")));

#endif

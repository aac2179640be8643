/* dlsym, dlvsym and dlclose. dlopen is left alone: a wrapper would lose the caller's RUNPATH. */
#include <dlfcn.h>
#include <errno.h>

#include "link/bypass.h"
#include "link/deep_binding.h"
#include "link/forwarders.h"
#include "link/hooks.h"
#include "link/namesakes.h"
#include "link/rebind.h"
#include "link/watchers.h"
#include "loaded/segments.h"
#include "loaded/symbols.h"
#include "stack/stack.h"

struct decision {
    void *answer;
    void *jump_to;
};

struct lookup {
    void *real; /* dlsym or dlvsym; the former ignores a third argument */
    const char *name, *version;
};

static void *ask(const struct lookup *lookup, void *handle)
{
    return ((void *(*)(void *, const char *, const char *))lookup->real)(handle, lookup->name,
                                                                         lookup->version);
}

static int real_dlclose(void *handle)
{
    static void *real;

    return ((int (*)(void *))find_in_libc(&real, "dlclose"))(handle);
}

/* Asked from here, RTLD_DEFAULT misses what the caller's own dependencies define. */
static void *ask_in_scope_of(const struct lookup *lookup, const struct loaded_object *caller)
{
    void *handle = *caller->name ? dlopen(caller->name, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    if (!handle)
        return NULL;
    void *found = ask(lookup, handle);
    real_dlclose(handle);
    return found;
}

/* A caller after the shim is a wrapper whose calls we have seen already. For one before the shim, the answer
 * is the same as ours unless another object between us has the symbol. */
static void *ask_next(const struct lookup *lookup, const struct loaded_object *caller)
{
    struct loaded_object first;

    if (!loaded_before_shim(caller) || !object_containing(ask(lookup, RTLD_DEFAULT), &first) ||
        (first.dynamic != caller->dynamic && loaded_before_shim(&first)))
        return NULL;
    return find_after_shim(lookup->name, lookup->version) ? ask(lookup, RTLD_NEXT) : NULL;
}

/* Returns what `caller` gets in place of the function that it has found. */
static void *answer_for(const struct lookup *lookup, struct hook *hook, const struct loaded_object *caller,
                        void *found)
{
    const struct api *api = hook_api(hook);
    struct running_object owner;

    if (api->namesake && object_containing(found, &owner.object) &&
        object_has_variable(&owner.object, lookup->name))
        return found;
    if (object_running((uintptr_t)found, &owner) && !is_shim_address((uintptr_t)found)) {
        if (api->is_vendor_lookup && api->is_vendor_lookup(hook, caller, &owner.object)) {
            rebind_driver(&owner.object, NULL);
            return found;
        }
        if (owner.object.dynamic == caller->dynamic && is_driver(&owner.object))
            return found;
    }
    forwarders_note_lookup(caller, lookup->name, found);
    return hook_substitute(hook, found);
}

static struct decision decide(const struct lookup *lookup, void *handle, const void *return_address)
{
    struct hook *hook = hook_named(lookup->name);
    struct loaded_object caller;
    void *found;

    if (!hook || is_shim_address((uintptr_t)return_address))
        return (struct decision){.jump_to = lookup->real};
    int error = errno;
    if (!object_containing(return_address, &caller))
        caller = (struct loaded_object){.name = ""};
    if (hook_api(hook)->namesake)
        namesakes_restore_all();
    if (handle == RTLD_NEXT)
        found = ask_next(lookup, &caller);
    else
        found = ask(lookup, handle);
    /* dlvsym can name the shim's hidden exports, and must not find there what no library has. */
    if (found && is_shim_address((uintptr_t)found) && lookup->version)
        found = ask(lookup, RTLD_NEXT);
    if (!found && handle == RTLD_DEFAULT)
        found = ask_in_scope_of(lookup, &caller);
    if (found)
        found = answer_for(lookup, hook, &caller, found);
    errno = error;
    /* After a miss the real function is asked again, so that dlerror names the caller. */
    return (struct decision){found, lookup->real};
}

/* Returns what a watcher of the name hands out in place of the function, or NULL. */
static void *show_to_watcher(const struct lookup *lookup, void *handle, const void *return_address)
{
    const struct watcher *watcher = watchers;

    if (handle == RTLD_NEXT || handle == RTLD_DEFAULT || !lookup->name)
        return NULL;
    while (watcher->symbol && !same_text(watcher->symbol, lookup->name))
        watcher++;
    if (!watcher->symbol)
        return NULL;
    int error = errno;
    void *found = ask(lookup, handle);
    void *answer = found ? watcher->found(found, return_address) : NULL;
    errno = error;
    return answer;
}

struct decision decide_dlsym(void *handle, const char *name, const char *unused, const void *return_address)
{
    static void *real;
    struct lookup lookup = {find_in_libc(&real, "dlsym"), name, NULL};
    void *answer = show_to_watcher(&lookup, handle, return_address);

    (void)unused;
    if (handle != RTLD_NEXT && handle != RTLD_DEFAULT) {
        namesakes_restore_for(handle);
        deep_binding_redirect(handle, lookup.real, dlsym);
    }
    return answer ? (struct decision){.answer = answer} : decide(&lookup, handle, return_address);
}

static void *not_found(void *handle, const char *name, const char *version)
{
    static void *real;

    (void)handle;
    /* Volatile rules out a tail call, in which RTLD_NEXT would start at our caller and find the shim. */
    void *volatile found = ask(&(struct lookup){find_in_libc(&real, "dlvsym"), name, version}, RTLD_NEXT);
    return found;
}

struct decision decide_dlvsym(void *handle, const char *name, const char *version, const void *return_address)
{
    static void *real;
    struct lookup lookup = {find_in_libc(&real, "dlvsym"), name, version};
    struct decision decision = decide(&lookup, handle, return_address);
    struct loaded_object caller;

    /* Another wrapper of dlsym, loaded before us, looks for the next one by version. That is ours, although
     * it has none; given libc's, the wrapper would take every driver call past us. */
    if (handle == RTLD_NEXT && same_text(name, "dlsym") && object_containing(return_address, &caller) &&
        loaded_before_shim(&caller) && ask(&lookup, RTLD_NEXT))
        decision.answer = dlsym;
    if (!decision.answer && handle != RTLD_NEXT && hook_named(name) != NULL &&
        is_shim_address((uintptr_t)ask(&lookup, handle)))
        decision.jump_to = not_found;
    return decision;
}

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    bypass_check_handle(handle);
    stack_before_unload();
    int result = real_dlclose(handle);
    int error = errno;

    stack_after_unload();
    hooks_forget_unloaded();
    deep_binding_forget();
    errno = error;
    return result;
}

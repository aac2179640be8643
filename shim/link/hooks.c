#include "link/hooks.h"

#include <sys/mman.h>
#include <unistd.h>

#include "link/forwarders.h"
#include "link/rebind.h"
#include "loaded/segments.h"
#include "loaded/symbols.h"
#include "record/recorder.h"
#include "record/side_stack.h"

unsigned helper_generation = 1;
unsigned unload_count;
const void *implementing_callers[KNOWN_CALLERS];

static bool begins_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

struct hook *hook_named(const char *symbol)
{
    for (const struct api *const *api = apis; symbol && *api; api++) {
        if (!begins_with(symbol, (*api)->prefix))
            continue;
        for (struct hook *hook = (*api)->hooks; hook < (*api)->hooks + (*api)->hook_count; hook++)
            if (same_text(hook->symbol, symbol))
                return hook;
    }
    return NULL;
}

const struct api *hook_api(const struct hook *hook)
{
    const struct api *const *api = apis;

    while ((uintptr_t)hook - (uintptr_t)(*api)->hooks >= (*api)->hook_count * sizeof *hook)
        api++;
    return *api;
}

bool is_driver(const struct loaded_object *object)
{
    for (const struct api *const *api = apis; *api; api++)
        if (api_has_library(*api, object->name) ||
            ((*api)->driver_symbol && object_find(object, (*api)->driver_symbol, NULL)))
            return true;
    return false;
}

void run_search(void (*search)(void *), void *argument)
{
    if (!run_on_side_stack(search, argument))
        search(argument);
}

struct own_search {
    const struct hook *hook;
    const void *caller;
    void *found;
};

static void find_own_function(void *argument)
{
    struct own_search *search = argument;

    search->found = rebind_driver_at(search->caller, search->hook);
}

void *hook_own_function(const struct hook *hook, const void *caller)
{
    struct own_search search = {hook, caller, NULL};

    run_search(find_own_function, &search);
    return search.found;
}

static bool defines_any(const struct loaded_object *object, const struct api *api)
{
    for (unsigned i = 0; i < api->hook_count; i++)
        if (object_find(object, api->hooks[i].symbol, NULL))
            return true;
    return false;
}

/* After a tail call from the function that we forwarded to, the caller is the shim. */
bool hook_examine_caller(const struct hook *hook, const void *caller)
{
    struct running_object running;

    if (!is_shim_address((uintptr_t)caller) &&
        !(object_running((uintptr_t)caller, &running) && defines_any(&running.object, hook_api(hook))))
        return false;
    __atomic_store_n(&implementing_callers[(uintptr_t)caller % KNOWN_CALLERS], caller, __ATOMIC_RELAXED);
    return true;
}

static unsigned exported_entries(const struct hook *hook)
{
    return hook->is_per_release ? 1 + RELEASE_COUNT : 1;
}

/* A library that was missing may have been loaded along with the one that has just been bound. */
static void look_for_helpers_again(void)
{
    __atomic_add_fetch(&helper_generation, 1, __ATOMIC_RELAXED);
}

struct search {
    const char *name, *version;
    bool is_for_shim; /* and not for a call of the program's */
    bool saw_stub;
    void *found; /* starts as the last answer, or NULL */
};

/* A stub would call dlsym at its first use, and a wrapped call must not wait for the loader. One that was
 * loaded at start-up does get the program's calls, as it would without the shim. */
static bool has_real_function(const struct loaded_object *object, void *argument)
{
    struct search *search = argument;

    if (!object->after_shim)
        return false;
    search->found = object_versioned_address_of(object, search->name, search->version);
    if (!search->found || object_has_variable(object, search->name))
        return false;
    if ((object->stays && !search->is_for_shim) || !has_version_of_its_own(object, search->name))
        return true;
    search->saw_stub = true;
    return false;
}

/* Checking the last answer is much cheaper than searching hundreds of libraries. */
static bool is_still_real(const struct search *search)
{
    struct loaded_object object;

    return search->found && object_containing(search->found, &object) &&
           object_versioned_address_of(&object, search->name, search->version) == search->found &&
           !has_version_of_its_own(&object, search->name);
}

static void find_real_function(void *argument)
{
    struct search *search = argument;
    struct loaded_object object;

    if (!is_still_real(search) && !objects_search(has_real_function, search, &object))
        search->found = search->saw_stub ? find_after_shim(search->name, search->version) : NULL;
    if (search->found && !search->is_for_shim)
        rebind_driver_at(search->found, NULL);
}

void *hook_link(struct hook *hook, unsigned entry)
{
    if (entry >= exported_entries(hook))
        return NULL;
    struct search search = {.name = hook->symbol,
                            .version = entry ? hook_api(hook)->releases[entry - 1] : NULL,
                            .found = __atomic_load_n(&hook->former_reals[entry], __ATOMIC_RELAXED)};
    run_search(find_real_function, &search);
    __atomic_store_n(&hook->former_reals[entry], search.found, __ATOMIC_RELAXED);
    __atomic_store_n(&hook->reals[entry], search.found, __ATOMIC_RELAXED);
    look_for_helpers_again();
    return search.found;
}

void *hook_substitute(struct hook *hook, void *real)
{
    const struct api *api = hook_api(hook);

    if (!real || is_shim_address((uintptr_t)real))
        return real;
    for (unsigned entry = exported_entries(hook); entry < ENTRY_COUNT; entry++) {
        void *bound = NULL;
        if (__atomic_compare_exchange_n(&hook->reals[entry], &bound, real, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            rebind_driver_at(real, NULL);
            look_for_helpers_again();
        } else if (bound != real) {
            continue;
        }
        return api->entry_point((unsigned)(hook - api->hooks), entry);
    }
    recorder_notice(true,
                    "too many copies of one GPU library are loaded; calls into the latest are not seen");
    return real;
}

void *helper_find(struct helper *helper)
{
    unsigned generation = __atomic_load_n(&helper_generation, __ATOMIC_RELAXED);
    struct search search = {.name = helper->symbol,
                            .is_for_shim = true,
                            .found = __atomic_load_n(&helper->address, __ATOMIC_RELAXED)};

    run_search(find_real_function, &search);
    __atomic_store_n(&helper->address, search.found, __ATOMIC_RELAXED);
    __atomic_store_n(&helper->generation, generation, __ATOMIC_RELEASE);
    return search.found;
}

static bool is_mapped(const void *address)
{
    unsigned char resident;

    return mincore((void *)((uintptr_t)address & -(uintptr_t)getpagesize()), 1, &resident) == 0 ||
           errno != ENOMEM;
}

/* Exported entry points just look again. The others are given up only once their function is unmapped. */
static void forget_unloaded(struct hook *hook)
{
    for (unsigned entry = 0; entry < ENTRY_COUNT; entry++) {
        void *real = __atomic_load_n(&hook->reals[entry], __ATOMIC_RELAXED);
        if (real && (entry < exported_entries(hook) || !is_mapped(real)))
            __atomic_store_n(&hook->reals[entry], NULL, __ATOMIC_RELAXED);
    }
}

void hooks_forget_unloaded(void)
{
    __atomic_add_fetch(&unload_count, 1, __ATOMIC_RELAXED);
    look_for_helpers_again();
    for (unsigned i = 0; i < KNOWN_CALLERS; i++)
        if (__atomic_load_n(&implementing_callers[i], __ATOMIC_RELAXED))
            __atomic_store_n(&implementing_callers[i], NULL, __ATOMIC_RELAXED);
    for (const struct api *const *api = apis; *api; api++)
        for (unsigned i = 0; i < (*api)->hook_count; i++)
            forget_unloaded(&(*api)->hooks[i]);
}

#include "link/copies.h"

#include <string.h>
#include <unistd.h>

#include "link/rebind.h"
#include "loaded/imports.h"
#include "record/recorder.h"
#include "record/side_stack.h"

enum {
    PATH_BYTES = 1024,
    MOST_DYNAMIC_ENTRIES = 4096,
};

struct search {
    struct copies *copies;
    const struct copied_library *library;
    uintptr_t address;
    struct running_object running;
    struct loaded_object found;
    struct route route;
};

/* imports_search() passes its tests no argument. */
static __thread struct search *import_search;

/* Returns whether the whole text fitted. */
static bool read_text(const struct loaded_object *object, char *text, size_t size, uintptr_t from)
{
    for (size_t i = 0; i < size && object_read(object, &text[i], from + i, 1); i++)
        if (!text[i])
            return true;
    return false;
}

static bool is_copy(const struct loaded_object *object, void *argument)
{
    const struct copied_library *library = ((struct search *)argument)->library;
    char path[PATH_BYTES];

    if (object_find(object, library->mark, NULL))
        return true;
    /* A name is costly to read, so only those of libraries with the API's first symbol are. */
    return object_address_of(object, library->api->hooks[0].symbol) &&
           read_text(object, path, sizeof path, (uintptr_t)object->name) &&
           api_has_library(library->api, path);
}

/* A call that the shim does not wrap is bound by the loader alone. */
static bool is_unwrapped_import(const char *name)
{
    const char *prefix = import_search->library->api->prefix;

    return strncmp(name + strspn(name, "_"), prefix, strlen(prefix)) == 0 && !hook_named(name);
}

static bool is_bound_to_copy(const char *name, const void *bound)
{
    struct search *search = import_search;

    return object_containing(bound, &search->found) && object_address_of(&search->found, name) == bound &&
           is_copy(&search->found, search);
}

/* Copies the text of the object's dynamic entry number `index` among those with this tag. */
static bool read_dynamic_text(const struct loaded_object *object, ElfW(Sxword) tag, unsigned index,
                              char text[PATH_BYTES])
{
    struct dynamic_tables tables;
    ElfW(Dyn) entry;

    for (size_t i = 0; i < MOST_DYNAMIC_ENTRIES; i++) {
        if (!object_read(object, &entry, (uintptr_t)&object->dynamic[i], sizeof entry) ||
            entry.d_tag == DT_NULL)
            return false;
        if (entry.d_tag == tag && index-- == 0)
            return object_tables(object, &tables) &&
                   read_text(object, text, PATH_BYTES, tables.strings + entry.d_un.d_val);
    }
    return false;
}

static bool is_needed_copy(const struct loaded_object *object, void *argument)
{
    const struct loaded_object *caller = &((struct search *)argument)->running.object;
    char own[PATH_BYTES], needed[PATH_BYTES];

    if (!is_copy(object, argument) || !read_dynamic_text(object, DT_SONAME, 0, own))
        return false;
    for (unsigned index = 0; read_dynamic_text(caller, DT_NEEDED, index, needed); index++)
        if (same_text(needed, own))
            return true;
    return false;
}

/* What the loader has bound already is proof. Before any lazy call, the libraries that it asks for must do.
 */
static bool find_linked_copy(struct search *search)
{
    import_search = search;
    return imports_search(&search->running.object, is_unwrapped_import, is_bound_to_copy) ||
           objects_search(is_needed_copy, search, &search->found);
}

static bool is_same_object(const struct loaded_object *object, void *other)
{
    return object->dynamic == ((struct loaded_object *)other)->dynamic &&
           object->base == ((struct loaded_object *)other)->base;
}

/* Only the loader's list tells whether a library stays. */
static unsigned number_of(struct search *search)
{
    struct copy *all = search->copies->all;
    struct loaded_object listed = {0};
    unsigned unused = MOST_COPIES;

    for (unsigned number = MOST_COPIES; number--;) {
        if (all[number].is_used && is_same_object(&all[number].library, &search->found))
            return number;
        unused = all[number].is_used ? unused : number;
    }
    if (unused == MOST_COPIES) {
        recorder_notice(true, "too many copies of one GPU library are loaded to tell their calls apart");
        search->route.is_bound = search->route.is_copy = false;
        return 0;
    }
    if (!search->found.dynamic || !objects_search(is_same_object, &search->found, &listed))
        listed = search->found;
    all[unused] = (struct copy){listed, .is_used = true};
    search->library->adopt(unused);
    return unused;
}

static void forget_unloaded(struct copies *copies)
{
    unsigned unloads = __atomic_load_n(&unload_count, __ATOMIC_RELAXED);
    struct loaded_object listed;

    if (copies->unloads == unloads)
        return;
    __atomic_store_n(&copies->route_count, 0, __ATOMIC_SEQ_CST);
    for (struct copy *copy = copies->all; copy < copies->all + MOST_COPIES; copy++)
        if (copy->is_used && copy->library.dynamic)
            copy->is_used = objects_search(is_same_object, &copy->library, &listed);
    __atomic_store_n(&copies->unloads, unloads, __ATOMIC_SEQ_CST);
}

static void examine(struct search *search)
{
    struct route *route = &search->route;
    bool is_loaded = object_running(search->address, &search->running);

    route->range = is_loaded ? search->running.range : (struct code_range){search->address, 1};
    route->is_copy = is_loaded && is_copy(&search->running.object, search);
    if (route->is_copy)
        search->found = search->running.object;
    route->is_bound = route->is_copy || (is_loaded && find_linked_copy(search));
    if (!route->is_bound && !objects_search(is_copy, search, &search->found))
        search->found = (struct loaded_object){0};
    route->copy = (uint8_t)number_of(search);
}

/* The lock holds a pid, so that a forked child can tell that its holder is gone. */
static void find_route(void *argument)
{
    struct search *search = argument;
    struct copies *copies = search->copies;
    unsigned index = 0;

    while (__atomic_exchange_n(&copies->lock_holder, getpid(), __ATOMIC_ACQUIRE) == getpid())
        pause_briefly();
    forget_unloaded(copies);
    while (index < copies->route_count && !range_holds(copies->routes[index].range, search->address))
        index++;
    if (index < copies->route_count)
        search->route = copies->routes[index];
    else
        examine(search);
    if (index == copies->route_count && index < MOST_ROUTES) {
        copies->routes[index] = search->route;
        __atomic_store_n(&copies->route_count, index + 1, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&copies->lock_holder, 0, __ATOMIC_RELEASE);
}

struct route route_find(struct copies *copies, const struct copied_library *library, const void *address)
{
    struct search search = {.copies = copies, .library = library, .address = (uintptr_t)address};

    run_search(find_route, &search);
    return search.route;
}

struct binding {
    const struct copy *copy;
    const struct hook *hook;
    struct running_object caller;
    uintptr_t address;
    void *function;
};

static void bind_import(const struct binding *binding, const struct dynamic_tables *tables,
                        const ElfW(Rela) *relocation)
{
    const struct loaded_object *caller = &binding->caller.object;
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)tables->symbols + ELF64_R_SYM(relocation->r_info);
    const char *name = (const char *)tables->strings + symbol->st_name;
    struct hook *hook = symbol->st_shndx == SHN_UNDEF ? hook_named(name) : NULL;

    if (!hook || hook_api(hook) != hook_api(binding->hook))
        return;
    uintptr_t *slot = (uintptr_t *)(caller->base + relocation->r_offset);
    uintptr_t bound = __atomic_load_n(slot, __ATOMIC_RELAXED);
    void *own = object_address_of(&binding->copy->library, name);
    if (own && (is_shim_address(bound) || would_bind_to_shim(caller, name, bound)))
        rebind_word(caller, slot, bound, (uintptr_t)hook_substitute(hook, own));
}

static void bind_caller(void *argument)
{
    struct binding *binding = argument;
    struct dynamic_tables tables;

    binding->function = object_address_of(&binding->copy->library, binding->hook->symbol);
    if (!object_running(binding->address, &binding->caller) ||
        !object_tables(&binding->caller.object, &tables))
        return;
    const ElfW(Rela) *calls = (const void *)tables.call_relocations;
    const ElfW(Rela) *data = (const void *)tables.data_relocations;
    for (size_t i = 0; i < tables.call_relocation_bytes / sizeof *calls; i++)
        bind_import(binding, &tables, &calls[i]);
    for (size_t i = tables.relative_count; i < tables.data_relocation_bytes / sizeof *data; i++)
        bind_import(binding, &tables, &data[i]);
}

void *copy_bind_caller(const struct copy *copy, const struct hook *hook, const void *caller)
{
    struct binding binding = {.copy = copy, .hook = hook, .address = (uintptr_t)caller};

    run_search(bind_caller, &binding);
    return binding.function;
}

struct lookup {
    const struct copy *copy;
    const char *symbol;
    void *function;
};

static void look_up(void *argument)
{
    struct lookup *lookup = argument;

    lookup->function = object_address_of(&lookup->copy->library, lookup->symbol);
}

void *copy_find_helper(const struct copy *copy, struct helper *helper)
{
    unsigned generation = __atomic_load_n(&helper_generation, __ATOMIC_RELAXED);
    struct lookup lookup = {copy, helper->symbol, NULL};

    if (!copy->library.dynamic)
        return helper_find(helper);
    run_search(look_up, &lookup);
    __atomic_store_n(&helper->address, lookup.function, __ATOMIC_RELAXED);
    __atomic_store_n(&helper->generation, generation, __ATOMIC_RELEASE);
    return lookup.function;
}

#include "link/namesakes.h"

#include "link/hooks.h"
#include "link/rebind.h"
#include "loaded/imports.h"
#include "record/side_stack.h"

/* Whether any object has been seen to define such variables. Until then none can import one. */
static bool has_seen_any;

static bool has_namesakes(const struct loaded_object *object)
{
    for (const struct api *const *api = apis; *api; api++)
        if ((*api)->namesake && object_has_variable(object, (*api)->namesake))
            return true;
    return false;
}

static bool defines_variable(const struct loaded_object *object, void *name)
{
    return object_has_variable(object, name);
}

/* Returns where the variable lies that `symbol` of `user` means, or 0 if it means a function. An undefined
 * symbol has the type that it had in the library which `user` was linked with. */
static uintptr_t variable_meant(const struct loaded_object *user, const ElfW(Sym) *symbol, const char *name)
{
    struct loaded_object home;

    if (ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT || !hook_named(name))
        return 0;
    if (symbol->st_shndx != SHN_UNDEF)
        return user->base + symbol->st_value;
    return objects_search(defines_variable, (void *)name, &home) ? (uintptr_t)object_address_of(&home, name)
                                                                 : 0;
}

/* Returns whether it changed a reference. */
static bool restore_references(const struct loaded_object *user)
{
    struct dynamic_tables tables;
    bool changed = false;

    if (!object_tables(user, &tables))
        return false;
    const ElfW(Rela) *relocations = (const void *)tables.data_relocations;
    for (size_t i = tables.relative_count; i < tables.data_relocation_bytes / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)tables.symbols + ELF64_R_SYM(relocations[i].r_info);
        uintptr_t variable = variable_meant(user, symbol, (const char *)tables.strings + symbol->st_name);
        uintptr_t *slot = (uintptr_t *)(user->base + relocations[i].r_offset);
        if (variable && is_shim_address(*slot))
            changed |= rebind_word(user, slot, *slot, variable);
    }
    return changed;
}

static bool is_hooked(const char *name)
{
    return hook_named(name) != NULL;
}

static bool is_bound_to_shim(const char *name, const void *bound)
{
    (void)name;
    return is_shim_address((uintptr_t)bound);
}

static bool restore_if_importer(const struct loaded_object *object, void *unused)
{
    (void)unused;
    if (imports_search(object, is_hooked, is_bound_to_shim))
        restore_references(object);
    return false;
}

/* The libraries that were loaded together with `home` may use its variables too. */
static void restore_from(void *home)
{
    struct loaded_object none;

    __atomic_store_n(&has_seen_any, true, __ATOMIC_RELAXED);
    if (restore_references(home))
        objects_search(restore_if_importer, NULL, &none);
}

static bool restore_if_home(const struct loaded_object *object, void *unused)
{
    (void)unused;
    if (object->after_shim && has_namesakes(object))
        run_on_side_stack(restore_from, (void *)object);
    return false;
}

__attribute__((constructor)) void namesakes_restore_all(void)
{
    struct loaded_object none;

    objects_search(restore_if_home, NULL, &none);
}

void namesakes_restore_for(void *handle)
{
    const struct link_map *entry = handle;
    /* The program still holds the handle. */
    struct loaded_object object = {entry->l_addr, entry->l_ld, entry->l_name, .stays = true};

    if (has_namesakes(&object) || __atomic_load_n(&has_seen_any, __ATOMIC_RELAXED))
        run_on_side_stack(restore_from, &object);
}

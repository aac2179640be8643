#include "link/deep_binding.h"

#include "link/rebind.h"
#include "loaded/symbols.h"
#include "record/side_stack.h"

/* Lookups come in long runs on one handle. */
static void *last_handle;

struct redirection {
    struct loaded_object object;
    uintptr_t *slot, real, ours;
};

static void redirect(void *argument)
{
    struct redirection *redirection = argument;

    rebind_word(&redirection->object, redirection->slot, redirection->real, redirection->ours);
}

static void redirect_among(struct redirection *redirection, const struct dynamic_tables *tables,
                           const ElfW(Rela) *relocations, size_t first, size_t bytes)
{
    for (size_t i = first; i < bytes / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)tables->symbols + ELF64_R_SYM(relocations[i].r_info);
        uintptr_t slot = redirection->object.base + relocations[i].r_offset;
        if (!ELF64_R_SYM(relocations[i].r_info) || slot % sizeof slot ||
            *(uintptr_t *)slot != redirection->real || symbol->st_shndx != SHN_UNDEF)
            continue;
        redirection->slot = (uintptr_t *)slot;
        run_on_side_stack(redirect, redirection);
    }
}

void deep_binding_redirect(void *handle, const void *real, const void *ours)
{
    const struct link_map *entry = handle;
    struct dynamic_tables tables;

    if (__atomic_load_n(&last_handle, __ATOMIC_ACQUIRE) == handle)
        return;
    /* The program still holds the handle. */
    struct redirection redirection = {{entry->l_addr, entry->l_ld, entry->l_name, .stays = true},
                                      .real = (uintptr_t)real,
                                      .ours = (uintptr_t)ours};
    if (object_tables(&redirection.object, &tables)) {
        redirect_among(&redirection, &tables, (const void *)tables.call_relocations, 0,
                       tables.call_relocation_bytes);
        redirect_among(&redirection, &tables, (const void *)tables.data_relocations, tables.relative_count,
                       tables.data_relocation_bytes);
    }
    __atomic_store_n(&last_handle, handle, __ATOMIC_RELEASE);
}

void deep_binding_forget(void)
{
    __atomic_store_n(&last_handle, NULL, __ATOMIC_RELAXED);
}

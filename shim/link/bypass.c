#include "link/bypass.h"

#include <stdio.h>

#include "link/elf_symbol.h"
#include "link/hooks.h"
#include "record/aside.h"
#include "record/recorder.h"

struct search {
    void *handle;
    char notice[512];
};

static bool is_bound_past_us(const struct loaded_object *object, long table_tag, long size_tag, size_t first)
{
    const ElfW(Rela) *relocations = object_dynamic_pointer(object, table_tag);
    const ElfW(Sym) *symbols = object_dynamic_pointer(object, DT_SYMTAB);
    const char *strings = object_dynamic_pointer(object, DT_STRTAB);

    for (size_t i = first; i < object_dynamic_value(object, size_tag) / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol->st_shndx != SHN_UNDEF || hook_named(strings + symbol->st_name) == HOOK_COUNT)
            continue;
        void *bound = *(void *const *)(object->base + relocations[i].r_offset);
        if (bound && bound == find_after_shim(strings + symbol->st_name, NULL))
            return true;
    }
    return false;
}

static int check_object(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct search *search = argument;
    struct loaded_object object = info_object(info);

    (void)size;
    if (search->handle && ((const struct link_map *)search->handle)->l_ld != object.dynamic)
        return 0;
    /* The relocations that name no symbol come first, and are most of them. */
    if (!is_bound_past_us(&object, DT_JMPREL, DT_PLTRELSZ, 0) &&
        !is_bound_past_us(&object, DT_RELA, DT_RELASZ, object_dynamic_value(&object, DT_RELACOUNT)))
        return 0;
    snprintf(search->notice, sizeof search->notice,
             "%.300s is bound straight to the GPU library, as by RTLD_DEEPBIND, and its calls are not seen",
             object.name);
    return 1;
}

static void check_aside(void *handle)
{
    struct search search = {.handle = handle};

    if (dl_iterate_phdr(check_object, &search) &&
        !__atomic_exchange_n(&recorder_if_started()->told_of_bypass, true, __ATOMIC_RELAXED))
        recorder_notice(true, search.notice);
}

void bypass_check_all(void)
{
    if (recorder_if_started())
        run_aside(check_aside, NULL);
}

void bypass_check_handle(void *handle)
{
    if (handle && recorder_if_started())
        run_aside(check_aside, handle);
}

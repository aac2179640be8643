#include "link/elf_symbol.h"

#include <stddef.h>

enum {
    VERSION_HIDDEN = 0x8000,
};

/* The linker defines both. */
extern const char shim_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char shim_end[] __asm__("_end") __attribute__((visibility("hidden")));

bool is_shim_address(uintptr_t address)
{
    return address >= (uintptr_t)shim_start && address < (uintptr_t)shim_end;
}

uintptr_t object_dynamic_value(const struct loaded_object *object, long tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates some entries in place and leaves others. */
const void *object_dynamic_pointer(const struct loaded_object *object, long tag)
{
    uintptr_t value = object_dynamic_value(object, tag);

    return (const void *)(value && value < object->base ? value + object->base : value);
}

static bool has_version(const struct loaded_object *object, size_t index, const char *version)
{
    const ElfW(Half) *versions = object_dynamic_pointer(object, DT_VERSYM);
    const char *entry = object_dynamic_pointer(object, DT_VERDEF);

    if (!versions || versions[index] <= VER_NDX_GLOBAL)
        return true;
    if (!version)
        return !(versions[index] & VERSION_HIDDEN);
    while (entry) {
        const ElfW(Verdef) *definition = (const void *)entry;
        const ElfW(Verdaux) *names = (const void *)(entry + definition->vd_aux);
        if (definition->vd_ndx == (versions[index] & ~VERSION_HIDDEN))
            return same_text((const char *)object_dynamic_pointer(object, DT_STRTAB) + names->vda_name,
                             version);
        entry = definition->vd_next ? entry + definition->vd_next : NULL;
    }
    return false;
}

static const ElfW(Sym) *match(const struct loaded_object *object, size_t index, const char *name,
                              const char *version)
{
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)object_dynamic_pointer(object, DT_SYMTAB) + index;
    const char *strings = object_dynamic_pointer(object, DT_STRTAB);

    return symbol->st_shndx != SHN_UNDEF && same_text(strings + symbol->st_name, name) &&
                   has_version(object, index, version)
               ? symbol
               : NULL;
}

const ElfW(Sym) *object_find(const struct loaded_object *object, const char *name, const char *version)
{
    const uint32_t *table = object_dynamic_pointer(object, DT_GNU_HASH);
    const ElfW(Sym) *found = NULL;
    uint32_t hash = 5381;

    if (!table) {
        /* The older table is rare, and its second word is the number of symbols. */
        table = object_dynamic_pointer(object, DT_HASH);
        for (size_t index = 1; table && index < table[1] && !found; index++)
            found = match(object, index, name, version);
        return found;
    }
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t bucket_count = table[0], first_hashed = table[1], bloom_words = table[2];
    const uint32_t *buckets = table + 4 + bloom_words * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chain = buckets + bucket_count;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index && !found; index++) {
        if ((chain[index - first_hashed] | 1) == (hash | 1))
            found = match(object, index, name, version);
        if (chain[index - first_hashed] & 1)
            break;
    }
    return found;
}

static void *address_of(const struct loaded_object *object, const ElfW(Sym) *symbol)
{
    if (!symbol)
        return NULL;
    void *address = (void *)(object->base + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

void *object_address_of(const struct loaded_object *object, const char *name)
{
    return address_of(object, object_find(object, name, NULL));
}

bool info_contains(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

struct loaded_object info_object(const struct dl_phdr_info *info)
{
    struct loaded_object object = {.base = info->dlpi_addr, .name = info->dlpi_name};

    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_DYNAMIC)
            object.dynamic = (const void *)(info->dlpi_addr + segment->p_vaddr);
    return object;
}

struct search {
    const char *name, *version;
    bool searching;
    const void *address;
    struct loaded_object object;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct search *search = argument;

    (void)size;
    if ((uintptr_t)search->address < info->dlpi_addr || !info_contains(info, (uintptr_t)search->address))
        return 0;
    search->object = info_object(info);
    return 1;
}

bool object_containing(const void *address, struct loaded_object *object)
{
    struct search search = {.address = address};
    bool found = dl_iterate_phdr(match_address, &search);

    *object = search.object;
    return found;
}

static int match_name(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct search *search = argument;
    struct loaded_object object = info_object(info);

    (void)size;
    if (object.dynamic == _DYNAMIC)
        search->searching = true;
    else if (search->searching)
        search->address = address_of(&object, object_find(&object, search->name, search->version));
    return search->address != NULL;
}

void *find_after_shim(const char *name, const char *version)
{
    struct search search = {.name = name, .version = version};

    dl_iterate_phdr(match_name, &search);
    return (void *)search.address;
}

void *find_anywhere(const char *name)
{
    struct search search = {.name = name, .searching = true};

    dl_iterate_phdr(match_name, &search);
    return (void *)search.address;
}

/* The list up to libc was loaded at start-up and never changes, so it needs no lock. */
void *find_in_libc(void **cache, const char *name)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED), *before_shim = NULL;
    bool after_shim = false;

    for (const struct link_map *map = _r_debug.r_map; map && !found; map = map->l_next) {
        struct loaded_object object = {map->l_addr, map->l_ld, map->l_name};
        if (map->l_ld == _DYNAMIC)
            after_shim = true;
        else if (after_shim)
            found = object_address_of(&object, name);
        else
            before_shim = object_address_of(&object, name) ?: before_shim;
    }
    /* Loaded by dlopen, the shim comes after libc. */
    found = found ?: before_shim;
    __atomic_store_n(cache, found, __ATOMIC_RELAXED);
    return found;
}

bool loaded_before_shim(const struct loaded_object *object)
{
    for (const struct link_map *map = _r_debug.r_map; map && map->l_ld != _DYNAMIC; map = map->l_next)
        if (map->l_ld == object->dynamic)
            return true;
    return false;
}

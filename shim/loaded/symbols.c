#include "loaded/symbols.h"

#include "loaded/bloom.h"

enum {
    /* This marks a symbol's version as one that a lookup without a version does not find. */
    VERSION_HIDDEN = 0x8000,
    /* These bound the reading of an object whose memory has been given to something else. */
    MOST_DYNAMIC_ENTRIES = 1 << 13,
    LONGEST_CHAIN = 1 << 13,
};

#define READ(object, variable, address) object_read(object, &(variable), address, sizeof(variable))

static void note_entry(const struct loaded_object *object, const ElfW(Dyn) *entry,
                       struct dynamic_tables *tables)
{
    uintptr_t value = entry->d_un.d_val;
    /* The loader relocates some entries in place and leaves others. */
    uintptr_t address = value && value < object->base ? value + object->base : value;

    // clang-format off
    switch (entry->d_tag) {
    case DT_SYMTAB:    tables->symbols = address; break;
    case DT_STRTAB:    tables->strings = address; break;
    case DT_GNU_HASH:  tables->gnu_hash = address; break;
    case DT_HASH:      tables->old_hash = address; break;
    case DT_VERSYM:    tables->versions = address; break;
    case DT_VERDEF:    tables->version_definitions = address; break;
    case DT_JMPREL:    tables->call_relocations = address; break;
    case DT_RELA:      tables->data_relocations = address; break;
    case DT_STRSZ:     tables->string_bytes = value; break;
    case DT_PLTRELSZ:  tables->call_relocation_bytes = value; break;
    case DT_RELASZ:    tables->data_relocation_bytes = value; break;
    case DT_RELACOUNT: tables->relative_count = value; break;
    default:           break;
    }
    // clang-format on
}

bool object_tables(const struct loaded_object *object, struct dynamic_tables *tables)
{
    ElfW(Dyn) entries[40];

    *tables = (struct dynamic_tables){0};
    for (size_t done = 0, count; object->dynamic && done < MOST_DYNAMIC_ENTRIES; done += count) {
        uintptr_t at = (uintptr_t)(object->dynamic + done);
        /* The section's length is not known, and the next page may be unmapped. */
        count = (SMALLEST_PAGE - at % SMALLEST_PAGE + sizeof *entries - 1) / sizeof *entries;
        if (count > sizeof entries / sizeof *entries)
            count = sizeof entries / sizeof *entries;
        if (!object_read(object, entries, at, count * sizeof *entries))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (entries[i].d_tag == DT_NULL)
                return tables->symbols && tables->strings;
            note_entry(object, &entries[i], tables);
        }
    }
    return false;
}

struct lookup {
    const char *name, *version;
    const struct loaded_object *object;
    struct dynamic_tables tables;
    /* The definition that was found. */
    uintptr_t found_at;
    ElfW(Sym) symbol;
    ElfW(Half) version_number;
};

static bool string_is(const struct lookup *lookup, size_t offset, const char *text)
{
    char piece[32];

    for (size_t size; offset < lookup->tables.string_bytes; offset += size) {
        size = lookup->tables.string_bytes - offset;
        size = size < sizeof piece ? size : sizeof piece;
        if (!object_read(lookup->object, piece, lookup->tables.strings + offset, size))
            return false;
        for (size_t i = 0; i < size; i++, text++)
            if (piece[i] != *text || !*text)
                return piece[i] == *text;
    }
    return false;
}

/* Returns where the name of the version with this number lies among the strings, or 0. */
static size_t find_version(const struct loaded_object *object, const struct dynamic_tables *tables,
                           unsigned number)
{
    ElfW(Verdef) definition;
    ElfW(Verdaux) names;

    for (uintptr_t at = tables->version_definitions; at && READ(object, definition, at);
         at = definition.vd_next ? at + definition.vd_next : 0)
        if (definition.vd_ndx == (number & ~VERSION_HIDDEN))
            return READ(object, names, at + definition.vd_aux) ? names.vda_name : 0;
    return 0;
}

static bool has_version(struct lookup *lookup, size_t index)
{
    ElfW(Half) number = VER_NDX_GLOBAL;

    if (lookup->tables.versions &&
        !READ(lookup->object, number, lookup->tables.versions + index * sizeof number))
        return false;
    lookup->version_number = number;
    if (number <= VER_NDX_GLOBAL)
        return true;
    if (!lookup->version)
        return !(number & VERSION_HIDDEN);
    return string_is(lookup, find_version(lookup->object, &lookup->tables, number), lookup->version);
}

static bool matches(struct lookup *lookup, size_t index)
{
    lookup->found_at = lookup->tables.symbols + index * sizeof lookup->symbol;
    return READ(lookup->object, lookup->symbol, lookup->found_at) && lookup->symbol.st_shndx != SHN_UNDEF &&
           string_is(lookup, lookup->symbol.st_name, lookup->name) && has_version(lookup, index);
}

static uint32_t gnu_hash_of(const char *name)
{
    uint32_t hash = 5381;

    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

static bool search_gnu_hash(struct lookup *lookup, uint32_t hash)
{
    struct gnu_hash_header header;
    uint32_t index, link = 0;

    if (!READ(lookup->object, header, lookup->tables.gnu_hash) || !header.bucket_count)
        return false;
    if (!lookup->object->stays)
        bloom_remember(lookup->object, lookup->tables.gnu_hash, &header);
    uintptr_t buckets = lookup->tables.gnu_hash + sizeof header + header.bloom_words * sizeof(ElfW(Addr));
    uintptr_t chain = buckets + header.bucket_count * sizeof index;
    if (!READ(lookup->object, index, buckets + hash % header.bucket_count * sizeof index) || !index)
        return false;
    /* The lowest bit of a link marks the end of its chain. */
    for (unsigned steps = 0; !(link & 1) && steps < LONGEST_CHAIN; steps++, index++) {
        if (!READ(lookup->object, link, chain + (index - header.first_hashed) * sizeof link))
            return false;
        if ((link | 1) == (hash | 1) && matches(lookup, index))
            return true;
    }
    return false;
}

static bool search_old_hash(struct lookup *lookup)
{
    struct {
        uint32_t bucket_count, symbol_count;
    } header;
    uint32_t hash = 0, index;

    for (const char *letter = lookup->name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    if (!READ(lookup->object, header, lookup->tables.old_hash) || !header.bucket_count)
        return false;
    uintptr_t buckets = lookup->tables.old_hash + sizeof header;
    uintptr_t chain = buckets + header.bucket_count * sizeof index;
    uintptr_t at = buckets + hash % header.bucket_count * sizeof index;
    for (unsigned steps = 0; steps < LONGEST_CHAIN && READ(lookup->object, index, at) && index; steps++) {
        if (matches(lookup, index))
            return true;
        at = chain + index * sizeof index;
    }
    return false;
}

static bool defines(const struct loaded_object *object, struct lookup *lookup)
{
    uint32_t hash = gnu_hash_of(lookup->name);

    lookup->object = object;
    if ((!object->stays && bloom_excludes(object, hash)) || !object_tables(object, &lookup->tables))
        return false;
    if (lookup->tables.gnu_hash)
        return search_gnu_hash(lookup, hash);
    return lookup->tables.old_hash && search_old_hash(lookup);
}

static void *address_of(const struct loaded_object *object, const ElfW(Sym) *symbol)
{
    void *address = (void *)(object->base + symbol->st_value);

    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

const ElfW(Sym) *object_find(const struct loaded_object *object, const char *name, const char *version)
{
    struct lookup lookup = {.name = name, .version = version};

    return defines(object, &lookup) ? (const ElfW(Sym) *)lookup.found_at : NULL;
}

void *object_address_of(const struct loaded_object *object, const char *name)
{
    return object_versioned_address_of(object, name, NULL);
}

void *object_versioned_address_of(const struct loaded_object *object, const char *name, const char *version)
{
    struct lookup lookup = {.name = name, .version = version};

    return defines(object, &lookup) ? address_of(object, &lookup.symbol) : NULL;
}

bool object_has_variable(const struct loaded_object *object, const char *name)
{
    struct lookup lookup = {.name = name};

    return defines(object, &lookup) && ELF64_ST_TYPE(lookup.symbol.st_info) == STT_OBJECT;
}

unsigned object_version_of(const struct loaded_object *object, const char *name)
{
    struct lookup lookup = {.name = name};

    return defines(object, &lookup) ? lookup.version_number : 0;
}

bool object_version_name(const struct loaded_object *object, unsigned number, char *name, size_t size)
{
    struct dynamic_tables tables;

    if (number <= VER_NDX_GLOBAL || !object_tables(object, &tables))
        return false;
    size_t offset = find_version(object, &tables, number);
    if (!offset || offset >= tables.string_bytes)
        return false;
    size = size < tables.string_bytes - offset ? size : tables.string_bytes - offset;
    if (!object_read(object, name, tables.strings + offset, size))
        return false;
    name[size - 1] = '\0';
    return true;
}

static bool defines_after_shim(const struct loaded_object *object, void *lookup)
{
    return object->after_shim && defines(object, lookup);
}

static bool defines_outside_shim(const struct loaded_object *object, void *lookup)
{
    return object->dynamic != _DYNAMIC && defines(object, lookup);
}

static void *find(object_test *test, const char *name, const char *version)
{
    struct lookup lookup = {.name = name, .version = version};
    struct loaded_object object;

    return objects_search(test, &lookup, &object) ? address_of(&object, &lookup.symbol) : NULL;
}

void *find_after_shim(const char *name, const char *version)
{
    return find(defines_after_shim, name, version);
}

void *find_anywhere(const char *name)
{
    return find(defines_outside_shim, name, NULL);
}

void *find_if_new(uint64_t *missed_at, const char *name)
{
    uint64_t stamp = objects_stamp();

    if (stamp == __atomic_load_n(missed_at, __ATOMIC_RELAXED))
        return NULL;
    void *found = find_anywhere(name);
    if (!found)
        __atomic_store_n(missed_at, stamp, __ATOMIC_RELAXED);
    return found;
}

static bool is_libc_with(const struct loaded_object *object, void *lookup)
{
    return object_find(object, "gnu_get_libc_version", NULL) && defines(object, lookup);
}

void *find_in_libc(void **cache, const char *name)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);

    if (found)
        return found;
    /* Loaded by dlopen, the shim comes after libc, or after the libdl of an old one. */
    found = find_after_shim(name, NULL) ?: find(is_libc_with, name, NULL) ?: find_anywhere(name);
    __atomic_store_n(cache, found, __ATOMIC_RELAXED);
    return found;
}

#include "loaded/imports.h"

#include <sys/mman.h>

struct search {
    const struct loaded_object *object;
    bool (*wanted)(const char *name);
    bool (*test)(const struct import *import);
    struct dynamic_tables tables;
    const char *strings;
    const ElfW(Sym) *symbols;
    size_t symbol_count;
};

/* Returns a whole table of the object, or NULL. One copy costs far less than a checked read of each entry. It
 * ends in an extra zero, so that a string in it ends even if the object went away meanwhile. */
static const void *borrow(const struct loaded_object *object, uintptr_t table, size_t size)
{
    if (object->stays)
        return (const void *)table;
    void *copy =
        mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    if (peek(copy, table, size))
        return copy;
    munmap(copy, size + 1);
    return NULL;
}

static void give_back(const struct loaded_object *object, const void *table, size_t size)
{
    if (table && !object->stays)
        munmap((void *)table, size + 1);
}

/* Returns a number of symbols among which all the undefined ones are. In the GNU table the second word counts
 * those that are not hashed, and in the older one it counts them all. */
static size_t count_symbols(const struct search *search)
{
    uintptr_t table = search->tables.gnu_hash ?: search->tables.old_hash;
    uint32_t header[2];

    if (!table || !object_read(search->object, header, table, sizeof header))
        return 0;
    /* With nothing to hash the GNU linker writes 1 there. It puts the strings straight after the symbols. */
    if (search->tables.gnu_hash && header[1] == 1 && header[0] == 1 &&
        search->tables.strings > search->tables.symbols)
        return (search->tables.strings - search->tables.symbols) / sizeof *search->symbols;
    return header[1];
}

static const char *string_at(const struct search *search, size_t offset)
{
    return offset < search->tables.string_bytes ? search->strings + offset : "";
}

static bool is_wanted(const struct search *search, size_t index)
{
    return index < search->symbol_count && search->symbols[index].st_shndx == SHN_UNDEF &&
           search->wanted(string_at(search, search->symbols[index].st_name));
}

static const char *version_of(const struct search *search, size_t index)
{
    const struct loaded_object *object = search->object;
    ElfW(Half) number;
    ElfW(Verneed) file;
    ElfW(Vernaux) need;

    if (!search->tables.versions ||
        !object_read(object, &number, search->tables.versions + index * sizeof number, sizeof number))
        return NULL;
    for (uintptr_t file_at = search->tables.version_needs;
         file_at && object_read(object, &file, file_at, sizeof file);
         file_at = file.vn_next ? file_at + file.vn_next : 0) {
        uintptr_t need_at = file_at + file.vn_aux;
        for (unsigned i = 0; i < file.vn_cnt && object_read(object, &need, need_at, sizeof need); i++) {
            if ((need.vna_other & ~VERSION_HIDDEN) == (number & ~VERSION_HIDDEN))
                return string_at(search, need.vna_name);
            need_at += need.vna_next;
        }
    }
    return NULL;
}

static bool search_relocations(const struct search *search, uintptr_t table, size_t size, size_t skipped)
{
    size_t total = size / sizeof(ElfW(Rela)), count = total > skipped ? total - skipped : 0;
    const ElfW(Rela) *relocations =
        count ? borrow(search->object, table + skipped * sizeof *relocations, count * sizeof *relocations)
              : NULL;
    bool found = false;

    for (size_t i = 0; relocations && i < count && !found; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        if (!is_wanted(search, index))
            continue;
        struct import import = {string_at(search, search->symbols[index].st_name), version_of(search, index),
                                NULL};
        found = object_read(search->object, &import.bound, search->object->base + relocations[i].r_offset,
                            sizeof import.bound) &&
                search->test(&import);
    }
    give_back(search->object, relocations, count * sizeof *relocations);
    return found;
}

static bool search_borrowed(const struct search *search)
{
    const struct dynamic_tables *tables = &search->tables;
    size_t first = 1;

    /* Most objects import nothing that is wanted, and have far more relocations than imports. */
    while (first < search->symbol_count && !is_wanted(search, first))
        first++;
    return first < search->symbol_count &&
           (search_relocations(search, tables->call_relocations, tables->call_relocation_bytes, 0) ||
            search_relocations(search, tables->data_relocations, tables->data_relocation_bytes,
                               tables->relative_count));
}

bool imports_search(const struct loaded_object *object, bool (*wanted)(const char *name),
                    bool (*test)(const struct import *import))
{
    struct search search = {.object = object, .wanted = wanted, .test = test};

    if (!object_tables(object, &search.tables))
        return false;
    search.symbol_count = count_symbols(&search);
    search.symbols = borrow(object, search.tables.symbols, search.symbol_count * sizeof *search.symbols);
    search.strings = borrow(object, search.tables.strings, search.tables.string_bytes);
    bool found = search.symbols && search.strings && search_borrowed(&search);
    give_back(object, search.symbols, search.symbol_count * sizeof *search.symbols);
    give_back(object, search.strings, search.tables.string_bytes);
    return found;
}

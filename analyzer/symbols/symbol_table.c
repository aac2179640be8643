#include "symbols/symbol_table.h"

#include "read/job.h"

enum {
    /* Sorting fewer symbols than this costs more than a few searches through all of them. */
    FEWEST_SORTED = 10000,
};

struct entry {
    Dwarf_Addr start, size;
    const char *name;
    int preference, index;
};

struct symbol_table {
    Dwfl_Module *module;
    GArray *sorted; /* struct entry; NULL for a small table */
};

static int preference_of(const GElf_Sym *symbol)
{
    if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
        return 0;
    return GELF_ST_BIND(symbol->st_info) == STB_WEAK ? 1 : 2;
}

/* Of the names for one address, the one that libdw would choose comes last. */
static int by_start(gconstpointer left, gconstpointer right)
{
    const struct entry *a = left, *b = right;

    if (a->start != b->start)
        return -DESCENDING(a->start, b->start);
    if (a->preference != b->preference)
        return -DESCENDING(a->preference, b->preference);
    return DESCENDING(a->index, b->index);
}

struct symbol_table *symbol_table_new(Dwfl_Module *module)
{
    struct symbol_table *table = g_new0(struct symbol_table, 1);
    int count = dwfl_module_getsymtab(module);

    table->module = module;
    if (count < FEWEST_SORTED)
        return table;
    table->sorted = g_array_new(false, false, sizeof(struct entry));
    for (int index = 1; index < count; index++) {
        struct entry entry = {.index = index};
        GElf_Sym symbol;
        GElf_Word section;
        entry.name = dwfl_module_getsym_info(module, index, &symbol, &entry.start, &section, NULL, NULL);
        if (!entry.name || !*entry.name || section == SHN_UNDEF || !symbol.st_size ||
            GELF_ST_TYPE(symbol.st_info) == STT_OBJECT || GELF_ST_TYPE(symbol.st_info) == STT_TLS)
            continue;
        entry.size = symbol.st_size;
        entry.preference = preference_of(&symbol);
        g_array_append_val(table->sorted, entry);
    }
    g_array_sort(table->sorted, by_start);
    return table;
}

void symbol_table_free(struct symbol_table *table)
{
    if (table && table->sorted)
        g_array_unref(table->sorted);
    g_free(table);
}

static const char *find_unsorted(Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off into = 0;
    GElf_Sym symbol = {0};
    const char *name = dwfl_module_addrinfo(module, address, &into, &symbol, NULL, NULL, NULL);

    /* In a stripped file the nearest symbol is often not the function's own. */
    return into < symbol.st_size ? name : NULL;
}

const char *symbol_table_find(const struct symbol_table *table, Dwarf_Addr address)
{
    if (!table->sorted)
        return find_unsorted(table->module, address);
    guint low = 0, high = table->sorted->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(table->sorted, struct entry, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *entry = low ? &g_array_index(table->sorted, struct entry, low - 1) : NULL;
    return entry && address - entry->start < entry->size ? entry->name : NULL;
}

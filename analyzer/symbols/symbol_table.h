/* Finds the function at an address in a module's symbol table. libdw reads the whole table for each address,
 * which takes seconds for the stacks of a framework. */
#ifndef ANALYZER_SYMBOL_TABLE_H
#define ANALYZER_SYMBOL_TABLE_H

#include <elfutils/libdwfl.h>

struct symbol_table;

/* Returns the table of a module, which must outlive it. */
struct symbol_table *symbol_table_new(Dwfl_Module *module);
void symbol_table_free(struct symbol_table *table);

/* Returns the name of the symbol that holds `address`, or NULL. */
const char *symbol_table_find(const struct symbol_table *table, Dwarf_Addr address);

#endif

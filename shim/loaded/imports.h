/* What an object takes from others, and where the loader has bound each of those symbols. */
#ifndef SHIM_IMPORTS_H
#define SHIM_IMPORTS_H

#include "loaded/symbols.h"

/* While a lazy call has not been made yet, `bound` lies in the importer itself. */
typedef bool import_test(const char *name, const void *bound);

/* Returns whether an import passes `test`. Only those whose names pass `wanted` are looked at. It needs 40
 * KiB of stack. */
bool imports_search(const struct loaded_object *object, bool (*wanted)(const char *name), import_test *test);

#endif

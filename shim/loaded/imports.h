/* What an object takes from others, and where the loader has bound each of those symbols. */
#ifndef SHIM_IMPORTS_H
#define SHIM_IMPORTS_H

#include "loaded/symbols.h"

struct import {
    const char *name;
    const char *version; /* NULL if it asks for none */
    const void *bound;   /* inside the importer itself while a lazy call has not been made yet */
};

/* Returns whether an import passes `test`. Only those whose names pass `wanted` are looked at. */
bool imports_search(const struct loaded_object *object, bool (*wanted)(const char *name),
                    bool (*test)(const struct import *import));

#endif

/* The symbols that a library does not export. Their table is not loaded, so it is read from the file. */
#ifndef SHIM_FILE_SYMBOLS_H
#define SHIM_FILE_SYMBOLS_H

#include "loaded/segments.h"

/* Stores in `found` where each of the `count` `names` lies in the object, or an empty range. The file may
 * have been replaced since it was loaded, so check a result against memory before trusting it. */
void file_symbols_find(const struct loaded_object *object, const char *const *names, struct code_range *found,
                       size_t count);

#endif

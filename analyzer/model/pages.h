/* Memory for large tables that are visited in no order. It is aligned to a page and begins as zeros. */
#ifndef ANALYZER_PAGES_H
#define ANALYZER_PAGES_H

#include <stddef.h>

/* Returns `size` bytes, which must be a power of two. It ends the program if there are none. */
void *pages_new(size_t size);
/* Returns the same content in `size` bytes instead of `before`. A large table is not copied. */
void *pages_grow(void *pages, size_t before, size_t size);
void pages_free(void *pages, size_t size);

#endif

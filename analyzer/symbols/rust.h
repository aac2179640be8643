/* Rust's two manglings, legacy and v0. */
#ifndef ANALYZER_RUST_H
#define ANALYZER_RUST_H

#include <stdbool.h>

/* Returns the function's path as a new string, such as app::Pool::grow, or NULL if `symbol` is not Rust's.
 * It has no hash, no generic arguments and no numbers of closures, so it outlasts a rebuild and is the same
 * in both manglings. */
char *rust_name(const char *symbol);

/* Takes any function's name, or NULL, and returns whether it belongs to Rust's standard library. */
bool is_in_rust_library(const char *name);

#endif

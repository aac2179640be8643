#include "symbols/names.h"

#include <stdlib.h>

#include "symbols/rust.h"

/* From the C++ runtime. */
char *demangle(const char *name, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

/* The instances of a generic function have one name and different former names. So each Rust symbol gets its
 * own copy of the name, whose address leads to the former one. Both tables last as long as the process. */
static GHashTable *rust_names_by_symbol, *former_names_by_address;

bool is_mangled(const char *symbol)
{
    return g_str_has_prefix(symbol, "_Z") || (g_str_has_prefix(symbol, "_R") && g_ascii_isupper(symbol[2]));
}

/* Compilers add suffixes to the copies that they make, and versions are no part of a name. */
static char *c_or_cpp_name(const char *symbol)
{
    bool is_cpp = g_str_has_prefix(symbol, "_Z");
    g_autofree char *plain =
        g_strndup(symbol, strcspn(symbol + 1, is_cpp || !strchr(symbol, '/') ? ".@" : "@") + 1);
    char *demangled = is_cpp ? demangle(plain, NULL, NULL, NULL) : NULL;
    char *name = g_utf8_make_valid(demangled ?: plain, -1);

    free(demangled);
    return name;
}

static const char *remembered_rust_name(const char *symbol)
{
    if (!rust_names_by_symbol) {
        rust_names_by_symbol = g_hash_table_new(g_str_hash, g_str_equal);
        former_names_by_address = g_hash_table_new(NULL, NULL);
    }
    char *name = g_hash_table_lookup(rust_names_by_symbol, symbol);
    if (!name && (name = rust_name(symbol))) {
        g_hash_table_insert(rust_names_by_symbol, g_strdup(symbol), name);
        g_hash_table_insert(former_names_by_address, name, c_or_cpp_name(symbol));
    }
    return name;
}

const char *function_name(struct job *job, const char *symbol)
{
    if (!symbol || !*symbol)
        return NULL;
    /* Rust comes first, because its legacy symbols are also valid C++ ones. */
    const char *in_rust = remembered_rust_name(symbol);
    if (in_rust)
        return in_rust;
    g_autofree char *name = c_or_cpp_name(symbol);
    return job_string(job, name, strlen(name));
}

const char *go_function_name(struct job *job, const char *symbol)
{
    if (!symbol || !*symbol)
        return NULL;
    g_autofree char *name = g_utf8_make_valid(symbol, -1);
    /* The linker marks functions that have the assembler's calling convention. */
    size_t mark_length = g_str_has_suffix(name, ".abi0") ? strlen(".abi0") : 0;
    return job_string(job, name, strlen(name) - mark_length);
}

const char *former_name(const char *name)
{
    /* It cut Go's names at the dot, and this is the only one that it recorded. */
    if (g_strcmp0(name, GO_CALLS_C) == 0)
        return "runtime";
    return former_names_by_address ? g_hash_table_lookup(former_names_by_address, name) : NULL;
}

#include "symbols/rust.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* Without this, libiberty's header declares a basename() that conflicts with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Takes a '<' and returns its '>', or the end of the text. The arrow of a function type closes nothing, and
 * the legacy mangling spells it ".>". */
static const char *closing_bracket(const char *at)
{
    for (unsigned depth = 0; *at; at++) {
        if (*at == '<')
            depth++;
        else if (*at == '>' && at[-1] != '-' && at[-1] != '.' && --depth == 0)
            break;
    }
    return at;
}

/* Other brackets enclose a type, as in <Pool as Drop>::drop and module::<impl Pool>::grow. */
static bool begins_arguments(const char *path, const char *at)
{
    if (g_str_has_prefix(at, "::<"))
        return !g_str_has_prefix(at, "::<impl ");
    return *at == '<' && at > path && !strchr("<:&([ ", at[-1]);
}

/* The legacy mangling has the parameters of a generic where v0 has its arguments, and numbers no closure. */
static GString *without_arguments(const char *path)
{
    GString *name = g_string_new("");

    for (const char *at = path; *at;) {
        if (begins_arguments(path, at)) {
            at = closing_bracket(strchr(at, '<'));
            at += *at != '\0';
        } else if (g_str_has_prefix(at, "{closure#") && strchr(at, '}')) {
            g_string_append(name, "{{closure}}");
            at = strchr(at, '}') + 1;
        } else {
            g_string_append_c(name, *at++);
        }
    }
    return name;
}

/* v0 writes a type's own method as <app::Pool>::grow, and the legacy mangling as app::Pool::grow. */
static void unwrap_type(GString *name)
{
    if (name->str[0] != '<')
        return;
    const char *end = closing_bracket(name->str);
    gssize length = end - name->str;
    if (!*end || strcspn(name->str, " &*([") < (size_t)length)
        return;
    g_string_erase(name, length, 1);
    g_string_erase(name, 0, 1);
}

char *rust_name(const char *symbol)
{
    g_autofree char *unversioned = g_strndup(symbol, strcspn(symbol, "@"));
    char *path = rust_demangle(unversioned, DMGL_NO_OPTS);

    if (!path)
        return NULL;
    g_autoptr(GString) name = without_arguments(path);
    free(path);
    unwrap_type(name);
    return g_utf8_make_valid(name->str, -1);
}

static bool is_standard_path(const char *path)
{
    return g_str_has_prefix(path, "core::") || g_str_has_prefix(path, "alloc::") ||
           g_str_has_prefix(path, "std::");
}

bool is_in_rust_library(const char *name)
{
    const char *last_part = name ? g_strrstr(name, "::") : NULL;

    /* A C++ name ends in its parameters. */
    if (!last_part || strchr(last_part, ')'))
        return false;
    const char *as = name[0] == '<' ? strstr(name, " as ") : NULL;
    if (!as)
        return is_standard_path(name);
    /* Users implement standard traits for their own types, but never the traits that call a function. */
    const char *type = name + 1, *trait = as + strlen(" as ");
    bool is_standard_type = is_standard_path(type) || !memchr(type, ':', (size_t)(as - type));
    return g_str_has_prefix(trait, "core::ops::function::") || (is_standard_type && is_standard_path(trait));
}

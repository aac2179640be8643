#include "text/patterns.h"

#include <string.h>

#include "text/printable.h"

/* A text can only match a pattern if it holds each piece between the pattern's stars. So one piece of every
 * pattern goes into a trie, and a text is tried only on the patterns whose piece it holds. */
struct node {
    struct node *first_child, *next_sibling;
    GSList *positions; /* of the patterns whose piece ends here */
    char byte;
};

struct pattern_index {
    GPtrArray *patterns;
    GPtrArray *nodes;    /* the first is the root */
    GHashTable *answers; /* by text, since the same names recur in many stacks */
};

/* Taking each piece at its first place is enough, and never backtracks. */
bool pattern_matches(const char *pattern, const char *text)
{
    bool at_start = *pattern == '^';

    if (!text)
        return false;
    pattern += at_start;
    const char *end = pattern + strlen(pattern);
    bool at_end = end > pattern && end[-1] == '$';
    for (end -= at_end;; at_start = false) {
        const char *star = memchr(pattern, '*', (size_t)(end - pattern));
        size_t length = (size_t)((star ?: end) - pattern), left = strlen(text);

        if (!star && at_end)
            return left >= length && (!at_start || left == length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        const char *found = memmem(text, at_start ? MIN(left, length) : left, pattern, length);
        if (!found || !star)
            return found != NULL;
        text = found + length;
        pattern = star + 1;
    }
}

static char **pieces_of(const char *pattern)
{
    g_autofree char *body = g_strdup(pattern + (*pattern == '^'));

    if (g_str_has_suffix(body, "$"))
        body[strlen(body) - 1] = '\0';
    return g_strsplit(body, "*", -1);
}

/* The piece that the fewest patterns share, and of those the longest, leaves the fewest to try. */
static const char *rarest_piece(char *const *pieces, GHashTable *uses)
{
    const char *best = "";
    guint fewest = G_MAXUINT;

    for (; *pieces; pieces++) {
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, *pieces));
        if (**pieces && (count < fewest || (count == fewest && strlen(*pieces) > strlen(best)))) {
            best = *pieces;
            fewest = count;
        }
    }
    return best;
}

static struct node *child_of(const struct node *parent, char byte)
{
    struct node *child = parent->first_child;

    while (child && child->byte != byte)
        child = child->next_sibling;
    return child;
}

static void add_piece(struct pattern_index *index, const char *piece, guint position)
{
    struct node *node = index->nodes->pdata[0];

    for (; *piece; piece++) {
        struct node *child = child_of(node, *piece);
        if (!child) {
            child = g_new(struct node, 1);
            *child = (struct node){.next_sibling = node->first_child, .byte = *piece};
            node->first_child = child;
            g_ptr_array_add(index->nodes, child);
        }
        node = child;
    }
    node->positions = g_slist_prepend(node->positions, GUINT_TO_POINTER(position));
}

static void free_node(gpointer node)
{
    g_slist_free(((struct node *)node)->positions);
    g_free(node);
}

struct pattern_index *pattern_index_new(GPtrArray *patterns)
{
    struct pattern_index *index = g_new(struct pattern_index, 1);
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);

    index->patterns = g_ptr_array_ref(patterns);
    index->answers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    index->nodes = g_ptr_array_new_with_free_func(free_node);
    g_ptr_array_add(index->nodes, g_new0(struct node, 1));
    for (guint i = 0; i < patterns->len; i++) {
        g_ptr_array_add(pieces, pieces_of(patterns->pdata[i]));
        for (char **piece = pieces->pdata[i]; *piece; piece++) {
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, *piece));
            g_hash_table_insert(uses, *piece, GUINT_TO_POINTER(count + 1));
        }
    }
    for (guint i = 0; i < patterns->len; i++)
        add_piece(index, rarest_piece(pieces->pdata[i], uses), i);
    return index;
}

void pattern_index_free(struct pattern_index *index)
{
    if (!index)
        return;
    g_ptr_array_unref(index->patterns);
    g_ptr_array_unref(index->nodes);
    g_hash_table_unref(index->answers);
    g_free(index);
}

static void try_patterns(const struct pattern_index *index, const struct node *node, const char *text,
                         GArray *matches)
{
    for (const GSList *link = node->positions; link; link = link->next) {
        guint position = GPOINTER_TO_UINT(link->data);
        if (pattern_matches(index->patterns->pdata[position], text))
            g_array_append_val(matches, position);
    }
}

static void search(const struct pattern_index *index, const char *text, GArray *matches)
{
    const struct node *root = index->nodes->pdata[0];

    try_patterns(index, root, text, matches);
    for (const char *start = text; *start; start++) {
        const struct node *node = root;
        for (const char *at = start; *at && (node = child_of(node, *at)); at++)
            try_patterns(index, node, text, matches);
    }
}

const GArray *pattern_index_find(struct pattern_index *index, const char *text)
{
    GArray *matches = g_hash_table_lookup(index->answers, text);

    if (matches)
        return matches;
    matches = g_array_new(false, false, sizeof(guint));
    search(index, text, matches);
    g_autofree char *printed = printable(text);
    if (strcmp(printed, text) != 0)
        search(index, printed, matches);
    g_hash_table_insert(index->answers, g_strdup(text), matches);
    return matches;
}

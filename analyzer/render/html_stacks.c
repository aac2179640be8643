#include "render/html.h"
#include "render/prose.h"

enum {
    LONGEST_NAME = 200,
    BYTES_A_NODE = 14,
    BYTES_AN_ESCAPE = 6,
};

struct stack_tree {
    struct symbols *symbols;
    cJSON *frames, *nodes;
    GHashTable *frame_ids, *node_ids, *by_stack;
    size_t bytes;
};

cJSON *page_text(const char *text, glong most_characters)
{
    g_autoptr(GString) safe = g_string_new("");

    say(safe, "%s", text);
    if (g_utf8_strlen(safe->str, -1) > most_characters) {
        g_string_truncate(safe, (gsize)(g_utf8_offset_to_pointer(safe->str, most_characters) - safe->str));
        g_string_append(safe, "...");
    }
    return cJSON_CreateString(safe->str);
}

struct stack_tree *stack_tree_new(cJSON *document, struct symbols *symbols)
{
    struct stack_tree tree = {symbols,
                              cJSON_AddArrayToObject(document, "frames"),
                              cJSON_AddArrayToObject(document, "nodes"),
                              g_hash_table_new_full(g_str_hash, g_str_equal, cJSON_free, NULL),
                              .node_ids = g_hash_table_new(hash_pair, NULL),
                              .by_stack = g_hash_table_new(NULL, NULL)};

    cJSON_AddItemToArray(tree.nodes, cJSON_CreateNull());
    return g_memdup2(&tree, sizeof tree);
}

void stack_tree_free(struct stack_tree *tree)
{
    g_hash_table_unref(tree->frame_ids);
    g_hash_table_unref(tree->node_ids);
    g_hash_table_unref(tree->by_stack);
    g_free(tree);
}

/* [function, location, library], where the library is null for the user's own code. */
uint32_t stack_tree_frame(struct stack_tree *tree, const struct symbol *symbol)
{
    g_autofree char *location = symbol_location(symbol),
                    *library = g_path_get_basename(symbol->module ?: symbol->file ?: "generated code");
    cJSON *frame = cJSON_CreateArray();
    gpointer id;

    cJSON_AddItemToArray(frame, page_text(symbol->function ?: "", LONGEST_NAME));
    cJSON_AddItemToArray(frame, page_text(location, LONGEST_NAME));
    cJSON_AddItemToArray(frame, symbol->is_user ? cJSON_CreateNull() : page_text(library, LONGEST_NAME));
    char *key = cJSON_PrintUnformatted(frame);
    if (g_hash_table_lookup_extended(tree->frame_ids, key, NULL, &id)) {
        cJSON_Delete(frame);
        cJSON_free(key);
        return GPOINTER_TO_UINT(id);
    }
    id = GUINT_TO_POINTER(g_hash_table_size(tree->frame_ids));
    for (const char *at = key; *at; at++)
        tree->bytes += *at == '<' ? BYTES_AN_ESCAPE : 1;
    g_hash_table_insert(tree->frame_ids, key, id);
    cJSON_AddItemToArray(tree->frames, frame);
    return GPOINTER_TO_UINT(id);
}

uint32_t stack_tree_add(struct stack_tree *tree, uint32_t stack, size_t most_bytes)
{
    uint32_t node = GPOINTER_TO_UINT(g_hash_table_lookup(tree->by_stack, GUINT_TO_POINTER(stack)));

    if (node || tree->bytes >= most_bytes)
        return node;
    const GArray *frames = symbols_of(tree->symbols, stack);
    for (guint i = frames->len; i--;) {
        uint32_t parent = node, frame = stack_tree_frame(tree, &g_array_index(frames, struct symbol, i));
        node = GPOINTER_TO_UINT(g_hash_table_lookup(tree->node_ids, pair_key(parent, frame)));
        if (node)
            continue;
        node = g_hash_table_size(tree->node_ids) + 1;
        g_hash_table_insert(tree->node_ids, pair_key(parent, frame), GUINT_TO_POINTER(node));
        cJSON_AddItemToArray(tree->nodes, cJSON_CreateIntArray((int[]){(int)parent, (int)frame}, 2));
        tree->bytes += BYTES_A_NODE;
    }
    g_hash_table_insert(tree->by_stack, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(node));
    return node;
}

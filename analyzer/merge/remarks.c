#include "merge/internal.h"
#include "text/units.h"

enum {
    MOST_LINES = 10,
};

struct remark {
    const char *text;
    const char *first_path; /* NULL if the text names its report itself */
    const char *last_path;
    unsigned count;
};

struct remarks {
    GPtrArray *in_order;
    GHashTable *by_text;
};

struct remarks *remarks_new(void)
{
    struct remarks remarks = {g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};

    return g_memdup2(&remarks, sizeof remarks);
}

void remarks_free(struct remarks *remarks)
{
    g_ptr_array_unref(remarks->in_order);
    g_hash_table_unref(remarks->by_text);
    g_free(remarks);
}

void remarks_add(struct remarks *remarks, const char *path, const char *text)
{
    struct remark *remark = g_hash_table_lookup(remarks->by_text, text);

    if (!remark) {
        remark = g_memdup2(&(struct remark){text, path, NULL, 0}, sizeof *remark);
        g_ptr_array_add(remarks->in_order, remark);
        g_hash_table_insert(remarks->by_text, (gpointer)text, remark);
    }
    remark->count += !path || path != remark->last_path;
    remark->last_path = path;
}

static char *word(const struct remark *remark)
{
    if (!remark->first_path)
        return g_strdup(remark->text);
    if (remark->count == 1)
        return g_strdup_printf("%s: %s", remark->first_path, remark->text);
    return g_strdup_printf("%s and %s: %s", remark->first_path, COUNT_TEXT(remark->count - 1, "other report"),
                           remark->text);
}

GPtrArray *remarks_sum_up(const struct remarks *remarks, const char *noun)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    guint count = remarks->in_order->len;

    /* What is missing or unreadable comes before what the hosts say, which may be too much to list. */
    for (int from_host = 0; from_host <= 1; from_host++)
        FOR_EACH (const struct remark, remark, remarks->in_order)
            if ((remark->first_path != NULL) == from_host && lines->len < MOST_LINES)
                g_ptr_array_add(lines, word(remark));
    if (count > MOST_LINES)
        g_ptr_array_add(lines, g_strdup_printf("and %s", COUNT_TEXT(count - MOST_LINES, noun)));
    return lines;
}

/* Source lines for the page. */
#include "render/html.h"

enum {
    LINES_AROUND = 2,
    LONGEST_LINE = 200,
};

cJSON *source_excerpt(const struct analysis *analysis, const struct symbol *symbol)
{
    const struct source_text *source = symbols_source(analysis->symbols, symbol);

    if (!source)
        return NULL;
    guint first = MAX(symbol->line, LINES_AROUND + 1) - LINES_AROUND;
    cJSON *excerpt = cJSON_CreateObject(), *shown = cJSON_AddArrayToObject(excerpt, "lines");
    json_integer(excerpt, "first", first);
    json_integer(excerpt, "line", symbol->line);
    cJSON_AddBoolToObject(excerpt, "edited", source->was_edited);
    for (guint number = first; number <= MIN(symbol->line + LINES_AROUND, source->count); number++) {
        g_autoptr(GString) line = g_string_new(source->lines[number - 1]);
        g_string_replace(line, "\t", "    ", 0);
        cJSON_AddItemToArray(shown, page_text(line->str, LONGEST_LINE));
    }
    return excerpt;
}

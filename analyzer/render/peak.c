/* What filled each device at its peak: by role, by line and by range. */
#include "detect/peak.h"

#include "render/card.h"
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"
#include "render/terminal.h"
#include "text/units.h"

enum {
    MOST_ROWS = 10,
    MOST_JSON_SITES = 100,
    /* Another moment is worth a line if the card then held more by this part. */
    FULLER_PART = 10,
};

/* The sites of one role whose stacks read the same. */
struct row {
    const struct site *site;
    enum memory_role role;
    uint64_t bytes, count;
};

static int largest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct row *)left)->bytes, ((const struct row *)right)->bytes);
}

/* Returns the struct rows of what is in use, largest first. With `by_line`, stacks read the same if their two
 * innermost lines of the user's do. */
static GArray *rows_of(struct symbols *symbols, const struct peak *peak, bool by_line)
{
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_VALUE (const struct site_load, entry, peak->load->sites) {
        const struct site *site = entry->site;
        enum memory_role role = role_of_site(symbols, site);
        if (role == ROLE_IDLE)
            continue;
        g_autofree char *place =
            by_line ? symbols_describe_with_caller(symbols, site->stack)
                    : g_strdup_printf("%u %u", symbols_canonical(symbols, site->stack), site_origin(site));
        g_autofree char *words = role_words_for(symbols, site, role);
        char *key = g_strdup_printf("%s %s", words ?: "", place);
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
        position = position ?: g_array_append_vals(rows, &(struct row){.site = site, .role = role}, 1)->len;
        g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
        g_array_index(rows, struct row, position - 1).bytes += entry->bytes;
        g_array_index(rows, struct row, position - 1).count += entry->count;
    }
    g_array_sort(rows, largest_first);
    return rows;
}

static void say_roles(GString *text, const struct peak *peak)
{
    const struct card_split *card = &peak->load->card;

    g_string_append(text, "  by role:\n");
    for (unsigned role = 0; role < ROLE_COUNT; role++) {
        uint64_t bytes = peak->roles.bytes[role];
        if (!bytes)
            continue;
        if (role < ROLE_IDLE)
            say(text, "    %9s  %3.0f%%  %s", SIZE_TEXT(bytes), 100.0 * (double)bytes / (double)peak->bytes,
                role == ROLE_OTHER && !peak->roles.has_tensors ? "the program's blocks"
                                                               : role_names[role].words);
        else
            say(text, "    %9s        %s, besides", SIZE_TEXT(bytes), role_names[role].words);
        say(text, "%s", role == ROLE_DRIVER && !card->is_listed ? " (an estimate)" : "");
        end_line(text);
    }
    if (card->other) {
        say(text, "    %9s        %s, besides%s", SIZE_TEXT(card->other), card_other_name(card),
            card->is_listed ? "" : " (an estimate)");
        end_line(text);
    }
}

static void say_lines(GString *text, struct analysis *analysis, const struct peak *peak)
{
    g_autoptr(GArray) rows = rows_of(analysis->symbols, peak, true);
    uint64_t rest = 0;

    g_string_append(text, "  by line:\n");
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        if (i >= MOST_ROWS) {
            rest += row->bytes;
            continue;
        }
        const GArray *frames = symbols_of(analysis->symbols, row->site->stack);
        g_autofree char *place = symbols_describe_with_caller(analysis->symbols, row->site->stack);
        say(text, "    %9s  ", SIZE_TEXT(row->bytes));
        g_autofree char *words = role_words_for(analysis->symbols, row->site, row->role);
        say(text, "%s from %s", words ?: COUNT_TEXT(row->count, "block"), place);
        end_line(text);
        if (frames->len)
            say_source(text, analysis, frame_at(frames, first_user_frame(frames)), "               ");
    }
    if (rest)
        g_string_append_printf(text, "    %9s  %s\n", SIZE_TEXT(rest),
                               COUNT_TEXT(rows->len - MOST_ROWS, "more line"));
}

static void say_ranges(GString *text, const struct peak *peak)
{
    g_string_append(text, peak->ranges->len ? "  by range:\n" : "");
    for (guint i = 0; i < MIN(peak->ranges->len, MOST_ROWS); i++) {
        const struct range_bytes *range = &g_array_index(peak->ranges, struct range_bytes, i);
        say(text, "    %9s  %s", SIZE_TEXT(range->bytes), range->name ?: "(outside any range)");
        end_line(text);
    }
    if (peak->ranges->len > MOST_ROWS)
        g_string_append_printf(text, "    and %s\n", COUNT_TEXT(peak->ranges->len - MOST_ROWS, "more range"));
}

/* The peak is that of the blocks, and other things can fill the card at another time. */
static void say_fullest(GString *text, struct analysis *analysis, const struct peak *peak)
{
    struct card_split fullest = card_at_fullest(analysis->model, peak->device->id);
    uint64_t at_peak = card_used(&peak->load->card);

    if (!peak->load->card.is_read || card_used(&fullest) <= at_peak + at_peak / FULLER_PART)
        return;
    say(text, "  The whole card was fullest %s, with %s in use; `summary` divides that.",
        fullest.time > peak->time ? "later" : "earlier", SIZE_TEXT(card_used(&fullest)));
    end_line(text);
}

static void say_peak(FILE *out, GString *text, struct analysis *analysis, const struct peak *peak)
{
    uint64_t capacity = analysis_capacity(analysis, peak->device);

    end_line(text);
    size_t start = text->len;
    say(text, "%s", peak->device->label);
    paint(out, text, start, STYLE_HEADING);
    if (peak->device->name && *peak->device->name)
        say(text, "  %s", peak->device->name);
    say(text, ": at most %s", SIZE_TEXT(peak->bytes));
    if (capacity)
        say(text, " of %s", SIZE_TEXT(capacity));
    say(text, " was in use");
    if (job_has_times(analysis->job))
        say(text, ", %s into the run", DURATION_TEXT(peak->time));
    end_line(text);
    if (peak->roles.has_tensors || peak->roles.bytes[ROLE_IDLE] || peak->roles.bytes[ROLE_DRIVER] ||
        peak->load->card.other)
        say_roles(text, peak);
    say_lines(text, analysis, peak);
    say_ranges(text, peak);
    say_fullest(text, analysis, peak);
    FOR_EACH (const char, sentence, peak->advice) {
        say(text, "  %s", sentence);
        end_line(text);
    }
}

void render_peak_text(FILE *out, struct analysis *analysis)
{
    g_autoptr(GString) text = g_string_new("");
    g_autoptr(GPtrArray) peaks = peaks_find(analysis);

    say_processes(text, analysis);
    FOR_EACH (struct peak, peak, peaks)
        say_peak(out, text, analysis, peak);
    g_string_append(text, peaks->len ? "" : "\nNo memory of a device was in use.\n");
    FOR_EACH (const char, warning, analysis->job->warnings) {
        g_string_append(text, warning_at ? "" : "\n");
        say(text, "warning: %s", warning);
        end_line(text);
    }
    fputs(text->str, out);
}

static void add_sites(cJSON *sites, struct analysis *analysis, const struct peak *peak)
{
    g_autoptr(GArray) rows = rows_of(analysis->symbols, peak, false);

    for (guint i = 0; i < MIN(rows->len, MOST_JSON_SITES); i++) {
        const struct row *row = &g_array_index(rows, struct row, i);
        cJSON *entry = json_append(sites);
        json_integer(entry, "bytes", row->bytes);
        json_integer(entry, "count", row->count);
        json_text(entry, "role", role_names[row->role].key);
        json_text(entry, "call", job_call(analysis->job, row->site->call)->name);
        json_text(entry, "pool", site_pool(row->site));
        json_stack(entry, analysis->symbols, row->site->stack);
    }
}

static void add_peak(cJSON *object, struct analysis *analysis, const struct peak *peak)
{
    json_text(object, "id", peak->device->label);
    json_integer(object, "time_ns", peak->time);
    json_integer(object, "bytes", peak->bytes);
    cJSON *roles = cJSON_AddObjectToObject(object, "roles");
    for (unsigned role = 0; role < ROLE_COUNT; role++)
        json_integer(roles, role_names[role].key, peak->roles.bytes[role]);
    json_card_split(object, "card", peak->load->card);
    cJSON *advice = cJSON_AddArrayToObject(object, "advice");
    FOR_EACH (const char, sentence, peak->advice)
        cJSON_AddItemToArray(advice, cJSON_CreateString(sentence));
    add_sites(cJSON_AddArrayToObject(object, "sites"), analysis, peak);
    cJSON *ranges = cJSON_AddArrayToObject(object, "ranges");
    FOR_EACH_VALUE (const struct range_bytes, range, peak->ranges) {
        cJSON *entry = json_append(ranges);
        json_text(entry, "name", range->name);
        json_integer(entry, "bytes", range->bytes);
        json_integer(entry, "count", range->count);
    }
}

void render_peak_json(FILE *out, struct analysis *analysis)
{
    g_autoptr(GPtrArray) peaks = peaks_find(analysis);
    cJSON *devices = cJSON_CreateArray();

    /* Looking names up can add warnings, so it comes first. */
    FOR_EACH (struct peak, peak, peaks)
        add_peak(json_append(devices), analysis, peak);
    cJSON *document = json_document("peak", analysis->job);
    cJSON_AddItemToObject(document, "devices", devices);
    json_write(out, document, false);
}

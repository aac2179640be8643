#include "render/openmetrics.h"

#include <inttypes.h>

#include "model/card.h"
#include "read/folded.h"
#include "render/prose.h"
#include "text/progress.h"

enum {
    MOST_DEVICES = 64,
    /* Of each device. The rest are summed in one more row. */
    MOST_POOLS = 8,
    MOST_SITES = 10,
    LONGEST_VALUE = 200,
};

#define OTHER_ROWS "(other)"

// clang-format off
#define FAMILIES(X) \
    X(DEVICE_INFO,     "device_info",                    "Always 1. Its labels tell which card the device is.") \
    X(DEVICE_USED,     "device_used_bytes",              "Memory in the live blocks of the traced processes.") \
    X(DEVICE_RESERVED, "device_reserved_bytes",          "The memory in use and what pools keep idle.") \
    X(DEVICE_UNTRACED, "device_untraced_bytes",          "Memory of the driver and of other processes, at the last reading.") \
    X(DEVICE_CAPACITY, "device_capacity_bytes",          "The size of the device.") \
    X(DEVICE_GROWTH,   "device_growth_bytes_per_second", "The steady rise of the memory in use, or 0.") \
    X(DEVICE_FULL_IN,  "device_time_until_full_seconds", "When the device will be full at that rate.") \
    X(POOL_USED,       "pool_used_bytes",                "Memory that the pool has handed out.") \
    X(POOL_RESERVED,   "pool_reserved_bytes",            "Memory that the pool has taken.") \
    X(SITE_USED,       "site_used_bytes",                "Memory in the live blocks from this line.") \
    X(SITE_RESERVED,   "site_reserved_bytes",            "The same, and idle memory that this line made a pool take.") \
    X(OMITTED,         "omitted_devices",                "Devices that are left out, because there are too many.") \
    X(PROCESSES,       "processes",                      "Traced processes that are running or have ended.") \
    X(INCOMPLETE,      "incomplete_processes",           "Processes with unseen calls, which make the figures too low or stale.") \
    X(COARSE,          "coarse_until_timestamp_seconds", "Up to this Unix time the traces were folded when they were opened.") \
    X(FAILURES,        "out_of_memory_errors",           "Calls that have failed for lack of memory.") \
    X(TIMESTAMP,       "timestamp_seconds",              "The Unix time that these figures stand for.")
// clang-format on

#define FAMILY_CONSTANT(constant, ...) FAMILY_##constant,
enum family {
    FAMILIES(FAMILY_CONSTANT) FAMILY_COUNT
};

#define FAMILY_DESCRIPTION(constant, name, help) {"gputrace_" name, help},
static const struct {
    const char *name, *help;
} families[] = {FAMILIES(FAMILY_DESCRIPTION)};

/* The samples of a family must stand together, so each family has its own text until the end. */
struct exposition {
    struct analysis *analysis;
    const char *common_labels;
    GString *samples[FAMILY_COUNT];
};

struct row {
    gpointer key;
    char *label; /* NAME="VALUE", with a comma before it */
    struct gauge gauge;
};

/* Appends ,name="value". No newline is left to escape once the value is printable. */
static void append_label(GString *labels, const char *name, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autoptr(GString) shown = g_string_new("");

    say_shortened(shown, valid, LONGEST_VALUE);
    g_string_append_printf(labels, ",%s=\"", name);
    for (const char *at = shown->str; *at; at++)
        g_string_append_printf(labels, *at == '\\' || *at == '"' ? "\\%c" : "%c", *at);
    g_string_append_c(labels, '"');
}

const char *openmetrics_add_label(GString *labels, const char *assignment)
{
    static const char *const own[] = {"device", "pool", "site", "state", "card", "uuid", "host", NULL};
    g_autofree char *name = g_strndup(assignment, strcspn(assignment, "="));
    g_autofree char *written = g_strdup_printf(",%s=\"", name);

    if (!strchr(assignment, '=') ||
        !g_regex_match_simple("^(?!__)[A-Za-z_][A-Za-z0-9_]*\\z", name, G_REGEX_RAW, 0))
        return "expected NAME=VALUE, with a name of letters, digits and _";
    if (g_strv_contains(own, name) || strstr(labels->str, written))
        return "that label is in use already";
    append_label(labels, name, assignment + strlen(name) + 1);
    return NULL;
}

/* `labels` is empty or begins with a comma. */
static void put_text(struct exposition *exposition, enum family family, const char *labels, const char *value)
{
    g_autofree char *all = g_strconcat(exposition->common_labels, labels, NULL);

    if (*all)
        g_string_append_printf(exposition->samples[family], "%s{%s} %s\n", families[family].name, all + 1,
                               value);
    else
        g_string_append_printf(exposition->samples[family], "%s %s\n", families[family].name, value);
}

static void put(struct exposition *exposition, enum family family, const char *labels, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRIu64, value);
    put_text(exposition, family, labels, digits);
}

static void put_real(struct exposition *exposition, enum family family, const char *labels, double value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    put_text(exposition, family, labels, g_ascii_formatd(digits, sizeof digits, "%.13g", value));
}

static void clear_row(gpointer row)
{
    g_free(((struct row *)row)->label);
}

static int largest_row_first(gconstpointer left_pointer, gconstpointer right_pointer)
{
    const struct row *left = left_pointer, *right = right_pointer;

    return DESCENDING(left->gauge.reserved, right->gauge.reserved) ?: DESCENDING(left->gauge.used, right->gauge.used) ?: g_strcmp0(left->label, right->label);
}

/* Returns a row without a label for each entry of the table, the largest first. */
static GArray *rows_of(GHashTable *table)
{
    GArray *rows = g_array_new(false, false, sizeof(struct row));
    GHashTableIter iterator;
    gpointer key, gauge;

    g_array_set_clear_func(rows, clear_row);
    g_hash_table_iter_init(&iterator, table);
    while (g_hash_table_iter_next(&iterator, &key, &gauge))
        g_array_append_vals(rows, &(struct row){key, NULL, *(struct gauge *)gauge}, 1);
    g_array_sort(rows, largest_row_first);
    return rows;
}

static char *new_label(const char *name, const char *value)
{
    GString *label = g_string_new("");

    append_label(label, name, value);
    return g_string_free(label, false);
}

/* Two samples with the same labels would spoil the whole file, so rows that read alike become one. A row that
 * reads like that of the rest is left to it. */
static void join_namesakes(GArray *rows, const char *label_of_rest)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH_VALUE (struct row, row, rows) {
        struct row *first = g_hash_table_lookup(firsts, row->label);
        if (!first && strcmp(row->label, label_of_rest) != 0) {
            g_hash_table_insert(firsts, row->label, row);
            continue;
        }
        if (first)
            first->gauge = (struct gauge){first->gauge.used + row->gauge.used,
                                          first->gauge.reserved + row->gauge.reserved};
        g_clear_pointer(&row->label, g_free);
    }
    for (guint at = rows->len; at--;)
        if (!g_array_index(rows, struct row, at).label)
            g_array_remove_index_fast(rows, at);
    g_array_sort(rows, largest_row_first);
}

/* `family` is that of the bytes in use, and the next one that of the bytes reserved. */
static void put_gauge(struct exposition *exposition, enum family family, const char *device,
                      const char *label, struct gauge gauge)
{
    g_autofree char *labels = g_strconcat(device, label, NULL);

    put(exposition, family, labels, gauge.used);
    put(exposition, family + 1, labels, gauge.reserved);
}

/* Writes the `most` largest rows, and one for what they leave of `total`. */
static void put_rows(struct exposition *exposition, enum family family, const char *device, GArray *rows,
                     guint most, struct gauge total)
{
    g_autofree char *label_of_rest = new_label(family == FAMILY_POOL_USED ? "pool" : "site", OTHER_ROWS);

    join_namesakes(rows, label_of_rest);
    g_array_set_size(rows, MIN(rows->len, most));
    FOR_EACH_VALUE (const struct row, row, rows) {
        put_gauge(exposition, family, device, row->label, row->gauge);
        total = (struct gauge){total.used - row->gauge.used, total.reserved - row->gauge.reserved};
    }
    if (total.used || total.reserved)
        put_gauge(exposition, family, device, label_of_rest, total);
}

static void put_pools(struct exposition *exposition, const char *device, const struct device_gauges *gauges)
{
    g_autoptr(GArray) rows = rows_of(gauges->by_pool);
    struct gauge total = {0};

    FOR_EACH_VALUE (struct row, row, rows) {
        row->label = new_label("pool", row->key);
        total = (struct gauge){total.used + row->gauge.used, total.reserved + row->gauge.reserved};
    }
    put_rows(exposition, FAMILY_POOL_USED, device, rows, MOST_POOLS, total);
}

static void put_sites(struct exposition *exposition, const char *device, const struct device_gauges *gauges)
{
    g_autoptr(GArray) rows = rows_of(gauges->by_stack);

    /* A line may be reached by thousands of stacks that each hold little, so all of them need their names. */
    FOR_EACH_VALUE (struct row, row, rows) {
        progress_show("naming", (uint64_t)(row - (struct row *)(void *)rows->data), rows->len);
        g_autofree char *place =
            symbols_describe_with_caller(exposition->analysis->symbols, GPOINTER_TO_UINT(row->key));
        row->label = new_label("site", place);
    }
    progress_wipe();
    put_rows(exposition, FAMILY_SITE_USED, device, rows, MOST_SITES, gauges->whole);
}

/* A pool reuses what it keeps idle, so that is room. What each step takes and gives back is not. */
static void put_outlook(struct exposition *exposition, const char *labels, const struct device_gauges *gauges)
{
    struct analysis *analysis = exposition->analysis;
    struct card_split card = card_now(analysis->model, gauges->device->id);
    uint64_t capacity = analysis_capacity(analysis, gauges->device);
    /* The real card's use says nothing of one whose size the user has given. */
    uint64_t untraced = analysis->options.capacity ? 0 : card.driver + card.other;
    double room =
        (double)capacity - (double)gauges->whole.used - (double)untraced - (double)gauges->rise.swing;

    if (!gauges->is_rise_unknown)
        put_real(exposition, FAMILY_DEVICE_GROWTH, labels, gauges->rise.per_second);
    if (card.is_read)
        put(exposition, FAMILY_DEVICE_UNTRACED, labels, card.driver + card.other);
    if (!capacity)
        return;
    put(exposition, FAMILY_DEVICE_CAPACITY, labels, capacity);
    if (gauges->rise.per_second > 0)
        put_real(exposition, FAMILY_DEVICE_FULL_IN, labels, MAX(room, 0) / gauges->rise.per_second);
    else if (!gauges->is_rise_unknown)
        put_text(exposition, FAMILY_DEVICE_FULL_IN, labels, "+Inf");
}

static void put_device(struct exposition *exposition, const struct device_gauges *gauges)
{
    const struct device *device = gauges->device;
    g_autofree char *label = new_label("device", device ? device->label : "host");

    put_gauge(exposition, FAMILY_DEVICE_USED, label, "", gauges->whole);
    put_pools(exposition, label, gauges);
    put_sites(exposition, label, gauges);
    if (!device)
        return;
    g_autoptr(GString) description = g_string_new(label);
    append_label(description, "card", device->name ?: "");
    append_label(description, "uuid", device->uuid ?: "");
    append_label(description, "host", device->host);
    put(exposition, FAMILY_DEVICE_INFO, description->str, 1);
    put_outlook(exposition, label, gauges);
}

static void put_processes(struct exposition *exposition)
{
    const struct job *job = exposition->analysis->job;
    uint64_t running = 0, ended = 0, incomplete = 0;

    FOR_EACH (const struct process, process, job->processes) {
        if (!process_is_selected(job, process))
            continue;
        running += process->end == END_RUNNING;
        ended += process->end != END_RUNNING;
        incomplete += process->gap || process->blind || process->has_unknown_kinds;
    }
    put(exposition, FAMILY_PROCESSES, ",state=\"running\"", running);
    put(exposition, FAMILY_PROCESSES, ",state=\"ended\"", ended);
    put(exposition, FAMILY_INCOMPLETE, "", incomplete);
    if (job_coarse_until(job))
        put_real(exposition, FAMILY_COARSE, "",
                 ((double)job->began_wall + (double)job_coarse_until(job)) / 1e9);
}

static int fullest_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct device_gauges *const *)left)->whole.reserved,
                      (*(struct device_gauges *const *)right)->whole.reserved);
}

void openmetrics_write(FILE *out, struct analysis *analysis, struct gauges *gauges, uint64_t now,
                       const GString *labels)
{
    struct exposition exposition = {.analysis = analysis, .common_labels = labels ? labels->str : ""};
    g_autoptr(GPtrArray) devices = gauges_read(gauges, now);

    for (enum family family = 0; family < FAMILY_COUNT; family++)
        exposition.samples[family] = g_string_new("");
    if (devices->len > MOST_DEVICES)
        g_ptr_array_sort(devices, fullest_first);
    for (guint i = 0; i < MIN(devices->len, MOST_DEVICES); i++)
        put_device(&exposition, devices->pdata[i]);
    put(&exposition, FAMILY_OMITTED, "", devices->len - MIN(devices->len, MOST_DEVICES));
    put_processes(&exposition);
    put(&exposition, FAMILY_FAILURES, "", gauges_shortages(gauges));
    if (analysis->job->began_wall)
        put_real(&exposition, FAMILY_TIMESTAMP, "", ((double)analysis->job->began_wall + (double)now) / 1e9);
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const char *name = families[family].name;
        if (exposition.samples[family]->len)
            fprintf(out, "# HELP %s %s\n# TYPE %s gauge\n%s", name, families[family].help, name,
                    exposition.samples[family]->str);
        g_string_free(exposition.samples[family], true);
    }
    fputs("# EOF\n", out);
}

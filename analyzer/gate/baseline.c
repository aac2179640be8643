#include "gate/baseline.h"

#include <inttypes.h>

#include "gate/lines.h"

#define FIRST_WORD "gputrace-baseline"

enum {
    BASELINE_VERSION = 1,
    FINGERPRINT_FRAMES = 3,
    FINGERPRINT_DIGITS = 16,
};

/* A frame with no name goes by its module, whose version is left out so that an upgrade changes nothing. */
static char *stable_name(const struct symbol *symbol)
{
    if (symbol->function)
        return g_strdup(symbol->function);
    char *name = g_path_get_basename(symbol->module ?: "?"), *version = strstr(name, ".so");
    if (version)
        *version = '\0';
    return name;
}

/* Changing this changes every committed baseline. */
void fingerprint(struct symbols *symbols, struct finding *finding)
{
    const GArray *frames = symbols_of(symbols, finding->stack);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    guint first = first_user_frame(frames);

    for (guint i = first; i < frames->len && names->len < FINGERPRINT_FRAMES; i++) {
        const struct symbol *symbol = &g_array_index(frames, struct symbol, i);
        if (symbol->is_user || !g_array_index(frames, struct symbol, first).is_user)
            g_ptr_array_add(names, stable_name(symbol));
    }
    g_ptr_array_add(names, NULL);
    finding->functions = g_strjoinv(" < ", (char **)names->pdata);
    g_autofree char *text =
        g_strconcat(rule_names[finding_detector(finding)], "\n", finding->functions, NULL);
    finding->fingerprint = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    finding->fingerprint[FINGERPRINT_DIGITS] = '\0';
}

GArray *baseline_new(void)
{
    return g_array_new(false, false, sizeof(struct accepted));
}

static const char *read_entry(char *line, unsigned number, void *baseline)
{
    const char *words[5] = {0};
    struct accepted entry = {.detector = DETECTOR_COUNT};
    size_t count = 0;
    guint64 version;

    (void)number;
    for (char *word; count < G_N_ELEMENTS(words) && (word = strsep(&line, " \t"));)
        if (*word)
            words[count++] = word;
    if (count == 2 && g_ascii_strcasecmp(words[0], FIRST_WORD) == 0)
        return g_ascii_string_to_unsigned(words[1], 10, 1, BASELINE_VERSION, &version, NULL)
                   ? NULL
                   : "this baseline is of a newer format; upgrade gputrace";
    for (unsigned detector = 0; count == 4 && detector < DETECTOR_COUNT; detector++)
        entry.detector = g_ascii_strcasecmp(words[0], rule_names[detector]) == 0 ? detector : entry.detector;
    if (entry.detector == DETECTOR_COUNT || strlen(words[1]) != FINGERPRINT_DIGITS ||
        words[1][strspn(words[1], "0123456789abcdefABCDEF")] ||
        !g_ascii_string_to_unsigned(words[2], 10, 0, UINT64_MAX, &entry.bytes, NULL) ||
        !g_ascii_string_to_unsigned(words[3], 10, 0, UINT64_MAX, &entry.count, NULL))
        return "expected a detector, a fingerprint, bytes and a count";
    for (size_t i = 0; i < FINGERPRINT_DIGITS; i++)
        entry.fingerprint[i] = g_ascii_tolower(words[1][i]);
    g_array_append_val(baseline, entry);
    return NULL;
}

char *baseline_read(GArray *baseline, const char *path, char *text)
{
    return text ? read_lines_of(path, text, read_entry, baseline) : read_lines(path, read_entry, baseline);
}

void baseline_add(GArray *baseline, const struct finding *finding)
{
    struct accepted entry = {
        .detector = finding_detector(finding), .bytes = finding->bytes, .count = finding->count};

    g_strlcpy(entry.fingerprint, finding->fingerprint, sizeof entry.fingerprint);
    g_array_append_val(baseline, entry);
}

/* What has no bytes, such as events, goes by its count. */
static bool within(uint64_t bytes, uint64_t count, const struct accepted *allowed, double tolerance_percent)
{
    long double factor = 100 + (long double)tolerance_percent;

    return bytes ? (long double)bytes * 100 <= allowed->bytes * factor
                 : !allowed->bytes && (long double)count * 100 <= allowed->count * factor;
}

static void remember(struct finding *finding, const struct accepted *entry, bool fits)
{
    finding->known_before = true;
    finding->in_baseline = fits;
    finding->baseline_bytes = entry->bytes;
    finding->baseline_count = entry->count;
}

static struct accepted *closest_unseen(const GPtrArray *entries, const struct finding *finding)
{
    struct accepted *best = NULL;

    FOR_EACH (struct accepted, entry, entries) {
        uint64_t distance = MAX(entry->bytes, finding->bytes) - MIN(entry->bytes, finding->bytes);
        if (!entry->seen &&
            (!best || distance < MAX(best->bytes, finding->bytes) - MIN(best->bytes, finding->bytes)))
            best = entry;
    }
    return best;
}

/* Two lines of one function share a fingerprint. Pairing them with the entries, unchanged ones first, leaves
 * only the new or grown one to fail. */
static void pair_up(const GPtrArray *entries, const GPtrArray *findings, double tolerance_percent)
{
    enum {
        UNCHANGED,
        FITTING,
        ANY
    } pass;

    for (pass = UNCHANGED; pass <= ANY; pass++) {
        FOR_EACH (struct finding, finding, findings) {
            struct accepted *entry = finding->known_before ? NULL : closest_unseen(entries, finding);
            bool fits = entry && within(finding->bytes, finding->count, entry, tolerance_percent);
            if (entry && (pass == ANY || (fits && (pass == FITTING || entry->bytes == finding->bytes)))) {
                entry->seen = true;
                remember(finding, entry, fits);
            }
        }
    }
}

/* Another compiler may split one site in two, or join two, so the sums decide first. */
static void apply_to_group(const GPtrArray *entries, const GPtrArray *findings, double tolerance_percent)
{
    struct accepted allowed = {0}, found = {0}, allowed_objects = {0}, found_objects = {0};

    pair_up(entries, findings, tolerance_percent);
    FOR_EACH (struct accepted, entry, entries) {
        allowed.bytes += entry->bytes;
        allowed_objects.count += entry->bytes ? 0 : entry->count;
        entry->seen = true;
    }
    FOR_EACH (struct finding, finding, findings) {
        found.bytes += finding->bytes;
        found_objects.count += finding->bytes ? 0 : finding->count;
    }
    FOR_EACH (struct finding, finding, findings)
        finding->in_baseline |= finding->bytes
                                    ? within(found.bytes, 0, &allowed, tolerance_percent)
                                    : within(0, found_objects.count, &allowed_objects, tolerance_percent);
}

static void add_to_group(GHashTable *groups, const char *fingerprint_text, gpointer member)
{
    GPtrArray *group = g_hash_table_lookup(groups, fingerprint_text);

    if (!group)
        g_hash_table_insert(groups, (gpointer)fingerprint_text, group = g_ptr_array_new());
    g_ptr_array_add(group, member);
}

void baseline_apply(GArray *baseline, GPtrArray *findings, double tolerance_percent)
{
    g_autoptr(GHashTable) entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    GHashTableIter iterator;
    gpointer key, group;

    FOR_EACH_VALUE (struct accepted, entry, baseline)
        add_to_group(entries, entry->fingerprint, entry);
    FOR_EACH (struct finding, finding, findings)
        add_to_group(groups, finding->fingerprint, finding);
    for (g_hash_table_iter_init(&iterator, groups); g_hash_table_iter_next(&iterator, &key, &group);)
        if (g_hash_table_contains(entries, key))
            apply_to_group(g_hash_table_lookup(entries, key), group, tolerance_percent);
}

static int in_file_order(gconstpointer left, gconstpointer right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char *baseline_text(const GPtrArray *findings)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    GString *text = g_string_new(
        "# Findings that the gate accepts, until they grow. Made by gputrace-report --write-baseline.\n"
        "# detector, fingerprint, bytes, count\n");

    g_string_append_printf(text, FIRST_WORD " %d\n", BASELINE_VERSION);
    FOR_EACH (struct finding, finding, findings) {
        char *line =
            g_strdup_printf("%-7s %s %12" PRIu64 " %7" PRIu64 "  # %s", rule_names[finding_detector(finding)],
                            finding->fingerprint, finding->bytes, finding->count, finding->functions);
        for (char *at = line; *at; at++)
            *at = (char)(g_ascii_iscntrl(*at) ? '?' : *at);
        g_ptr_array_add(lines, line);
    }
    g_ptr_array_sort(lines, in_file_order);
    FOR_EACH (char, line, lines)
        g_string_append_printf(text, "%s\n", line);
    return g_string_free(text, false);
}

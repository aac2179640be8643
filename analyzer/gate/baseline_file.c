/* Reading and writing baselines. Format 1 has a line for each site. Format 2 has all the sites of a
 * fingerprint on one line, so that a second line can only have come from a merge. */
#include <inttypes.h>

#include "gate/baseline.h"
#include "gate/lines.h"
#include "text/printable.h"

#define FIRST_WORD "gputrace-baseline"
#define EXPECTED_ENTRY "expected a detector, a fingerprint, bytes and a count"

enum {
    BASELINE_VERSION = 2,
};

struct reading {
    GArray *baseline;
    guint64 version;
    guint file_origin; /* of this file's lines of format 1; 0 until there is one */
};

/* A second heading means that two files were joined. */
static const char *read_heading(struct reading *reading, const char *version)
{
    guint64 number;

    if (!g_ascii_string_to_unsigned(version, 10, 1, BASELINE_VERSION, &number, NULL))
        return "this baseline is of a newer format; upgrade gputrace";
    reading->version = MAX(reading->version, number);
    reading->file_origin = 0;
    return NULL;
}

/* `bytes` and `counts` have a number for each site, with + between them. */
static const char *read_sites(struct reading *reading, struct accepted site, char *bytes, char *counts)
{
    site.is_format_1 = reading->version == 1 && !strchr(bytes, '+');
    site.origin = reading->baseline->len + 1;
    if (site.is_format_1) {
        reading->file_origin = reading->file_origin ?: site.origin;
        site.origin = reading->file_origin;
    }
    for (; bytes && counts; site.continues_line = true) {
        if (!g_ascii_string_to_unsigned(strsep(&bytes, "+"), 10, 0, UINT64_MAX, &site.bytes, NULL) ||
            !g_ascii_string_to_unsigned(strsep(&counts, "+"), 10, 0, UINT64_MAX, &site.count, NULL))
            return EXPECTED_ENTRY;
        g_array_append_val(reading->baseline, site);
    }
    return bytes || counts ? "expected as many counts as sizes" : NULL;
}

static const char *read_entry(char *line, unsigned number, void *reading)
{
    char *words[5] = {0};
    struct accepted site = {0};
    size_t count = 0;

    (void)number;
    for (char *word; count < G_N_ELEMENTS(words) && (word = strsep(&line, " \t"));)
        if (*word)
            words[count++] = word;
    if (count == 2 && g_ascii_strcasecmp(words[0], FIRST_WORD) == 0)
        return read_heading(reading, words[1]);
    if (count == 4)
        site.detector = detector_for_rule(words[0]);
    if (!site.detector || strlen(words[1]) != FINGERPRINT_DIGITS ||
        words[1][strspn(words[1], "0123456789abcdefABCDEF")])
        return EXPECTED_ENTRY;
    for (size_t i = 0; i < FINGERPRINT_DIGITS; i++)
        site.fingerprint[i] = g_ascii_tolower(words[1][i]);
    return read_sites(reading, site, words[2], words[3]);
}

char *baseline_read(GArray *baseline, const char *path, char *text)
{
    struct reading reading = {.baseline = baseline, .version = 1};

    return text ? read_lines_of(path, text, read_entry, &reading) : read_lines(path, read_entry, &reading);
}

/* Objects are judged by their count and memory by its bytes, so the two never share a line. */
static int by_line(const struct finding *left, const struct finding *right)
{
    return strcmp(finding_detector(left)->rule_name, finding_detector(right)->rule_name)
               ?: strcmp(left->fingerprint, right->fingerprint)
               ?: !left->unsuppressed_bytes - !right->unsuppressed_bytes;
}

static int in_file_order(gconstpointer left_pointer, gconstpointer right_pointer)
{
    const struct finding *left = *(struct finding *const *)left_pointer,
                         *right = *(struct finding *const *)right_pointer;

    return by_line(left, right) ?: DESCENDING(left->unsuppressed_bytes, right->unsuppressed_bytes) ?: DESCENDING(left->unsuppressed_count, right->unsuppressed_count);
}

/* Appends the line of the findings from `first` on that share one, and returns the index after them. */
static guint append_line(GString *text, const GPtrArray *sorted, guint first)
{
    const struct finding *leader = sorted->pdata[first];
    g_autoptr(GString) bytes = g_string_new(""), counts = g_string_new("");
    guint at = first;

    for (; at < sorted->len && by_line(leader, sorted->pdata[at]) == 0; at++) {
        const struct finding *finding = sorted->pdata[at];
        g_string_append_printf(bytes, "%s%" PRIu64, at > first ? "+" : "", finding->unsuppressed_bytes);
        g_string_append_printf(counts, "%s%" PRIu64, at > first ? "+" : "", finding->unsuppressed_count);
    }
    g_string_append_printf(text, "%-7s %s %12s %7s  # ", finding_detector(leader)->rule_name,
                           leader->fingerprint, bytes->str, counts->str);
    append_printable(text, leader->functions);
    g_string_append_c(text, '\n');
    return at;
}

char *baseline_text(const GPtrArray *findings)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    GString *text = g_string_new(
        "# Findings that the gate accepts, until they grow. Made by gputrace-report --write-baseline.\n"
        "# detector, fingerprint, bytes, count\n");

    g_string_append_printf(text, FIRST_WORD " %d\n", BASELINE_VERSION);
    g_ptr_array_extend(sorted, (GPtrArray *)findings, NULL, NULL);
    g_ptr_array_sort(sorted, in_file_order);
    for (guint at = 0; at < sorted->len;)
        at = append_line(text, sorted, at);
    return g_string_free(text, false);
}

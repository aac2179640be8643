/* Findings for a terminal or a build log. */
#include "detect/crowd.h"
#include "gate/generated_rules.h"
#include "render/prose.h"
#include "render/render.h"
#include "render/terminal.h"
#include "text/units.h"

enum {
    /* Of each kind that does not fail. JSON has them all. */
    MOST_NOTES = 5,
};

static void say_finding(FILE *out, GString *text, struct analysis *analysis, const struct finding *finding)
{
    end_line(text);
    size_t start = text->len;
    say_headline(text, finding);
    paint(out, text, start, finding->fails ? STYLE_BAD : STYLE_HEADING);
    if (finding->kind == FINDING_GROWING && is_terminal(out)) {
        say(text, "  ");
        say_sparkline(text, finding->curve, CURVE_POINTS);
    }
    end_line(text);
    say_body(text, analysis, finding);
}

static void say_notes(FILE *out, GString *text, struct analysis *analysis)
{
    unsigned counts[FINDING_KIND_COUNT] = {0};

    FOR_EACH (struct finding, finding, analysis->findings)
        if (!comes_before_notes(finding) && !finding->suppressed && !finding->in_baseline &&
            !is_told_with_cause(finding) && counts[finding->kind]++ < MOST_NOTES)
            say_finding(out, text, analysis, finding);
    for (unsigned kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (counts[kind] <= MOST_NOTES)
            continue;
        end_line(text);
        say(text, "%s: %s; --format json lists them all", finding_kinds[kind].name,
            COUNT_TEXT(counts[kind] - MOST_NOTES, "smaller finding"));
        end_line(text);
    }
}

static void say_briefly(GString *text, struct symbols *symbols, const char *change,
                        const struct finding *finding)
{
    g_autofree char *place = symbols_describe_with_caller(symbols, finding->stack);

    say(text, "%s %s: %s, at %s", change, finding_kinds[finding->kind].name, finding->message->str, place);
    if (finding->known_before && finding->baseline_bytes != finding->bytes)
        say(text, " (was %s)", SIZE_TEXT(finding->baseline_bytes));
    end_line(text);
}

static void say_changes(GString *text, const struct report *report)
{
    size_t before = text->len;

    FOR_EACH (struct finding, finding, report->analysis->findings)
        if (finding->in_baseline)
            say_briefly(text, report->analysis->symbols, change_name(finding), finding);
    FOR_EACH (struct finding, finding, report->fixed)
        say_briefly(text, report->fixed_symbols, "fixed", finding);
    if (text->len > before)
        g_string_insert_c(text, (gssize)before, '\n');
}

static void say_rooms(GString *text, const GArray *rooms)
{
    FOR_EACH_VALUE (const struct crowd, crowd, rooms) {
        g_autofree char *fitting = crowd_describe(crowd);

        say(text, "%s on %s, which has %s", fitting, crowd->device->label, SIZE_TEXT(crowd->capacity));
        if (crowd->common_bytes)
            say(text, ", beside %s that they share", SIZE_TEXT(crowd->common_bytes));
        say(text, "%s", crowd->is_of_processes ? ". The driver's own memory for each is not counted." : ".");
        end_line(text);
    }
}

void render_text(FILE *out, const struct report *report)
{
    struct analysis *analysis = report->analysis;
    g_autoptr(GString) text = g_string_new("");

    say_processes(text, analysis);
    FOR_EACH (struct finding, finding, analysis->findings)
        if (comes_before_notes(finding) && !is_told_with_cause(finding))
            say_finding(out, text, analysis, finding);
    say_notes(out, text, analysis);
    if (report->fixed)
        say_changes(text, report);
    end_line(text);
    if (report_tells_of_room(report))
        say_rooms(text, analysis->rooms);
    FOR_EACH (const char, warning, analysis->job->warnings) {
        if (report->status == STATUS_INCONCLUSIVE && strcmp(warning, report->obstacles->pdata[0]) == 0)
            continue;
        size_t start = text->len;
        say(text, "warning: %s", warning);
        paint(out, text, start, STYLE_UNSURE);
        end_line(text);
    }
    size_t start = text->len;
    say_verdict(text, report);
    paint(out, text, start,
          report->status == STATUS_CLEAN      ? STYLE_GOOD
          : report->status == STATUS_FINDINGS ? STYLE_BAD
                                              : STYLE_UNSURE);
    end_line(text);
    fputs(text->str, out);
}

/* Everything but the rules is a comment, so the output can be saved as it is. */
void render_suppressions(FILE *out, const struct report *report)
{
    g_autoptr(GHashTable) tidy_lines = lines_of_tidy_callers(report->analysis);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) text = g_string_new("");

    FOR_EACH (struct finding, finding, report->analysis->findings) {
        if (!finding->fails)
            continue;
        char *rule = generate_rule(report->analysis->symbols, tidy_lines, finding);
        say(text, "# ");
        say_headline(text, finding);
        end_line(text);
        if (!rule)
            g_string_append(text, "# It has no stack for a rule to match; use a baseline.\n");
        else if (g_hash_table_add(written, rule))
            g_string_append_printf(text, "%s\n", rule);
    }
    say(text, "# ");
    say_verdict(text, report);
    end_line(text);
    fputs(text->str, out);
}

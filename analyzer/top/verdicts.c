/* The findings so far. */
#include "render/prose.h"
#include "text/progress.h"
#include "top/top.h"

enum {
    MOST_LINES = 50,
    /* Judging takes at most about one part in this many of the time. */
    REST_FACTOR = 4,
};

static void add_finding(GArray *lines, struct analysis *analysis, const struct finding *finding)
{
    g_autofree char *place = symbols_describe(analysis->symbols, finding->stack);
    GString *text = g_string_new("");

    say_headline(text, finding);
    if (finding->stack)
        say(text, ", at %s", place);
    struct line line = {g_string_free(text, false), finding->fails ? STYLE_BAD : STYLE_PLAIN};
    g_array_append_val(lines, line);
}

void verdicts_update(struct watch *watch, bool at_once)
{
    struct analysis *analysis = watch->analysis;
    struct report report = {.command = "top", .analysis = analysis};
    gint64 began = g_get_monotonic_time();

    if (watch->judged_events == analysis->model->events || (!at_once && began < watch->rests_until))
        return;
    analysis_report(analysis);
    progress_wipe();
    gate_judge(&report, watch->gate);
    g_ptr_array_unref(report.obstacles);
    g_array_set_size(watch->findings, 0);
    for (int failing = 1; failing >= 0; failing--)
        FOR_EACH (struct finding, finding, analysis->findings)
            /* Of a running program, `held` is only the table of sites over again. */
            if (finding->fails == failing && !finding->suppressed && finding->kind != FINDING_HELD &&
                watch->findings->len < MOST_LINES)
                add_finding(watch->findings, analysis, finding);
    watch->judged_events = analysis->model->events;
    watch->rests_until = began + (g_get_monotonic_time() - began) * REST_FACTOR;
}

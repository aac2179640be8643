/* The commands that end in a verdict. */
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/report_path.h"
#include "gate/baseline.h"
#include "gate/shared_notes.h"
#include "merge/merge.h"
#include "render/render.h"

static bool judge(struct report *report, const struct options *options, char *const *traces,
                  const struct gate_options *gate)
{
    struct analysis *analysis = open_analysis(options, traces);

    if (!analysis || !replay_analysis(analysis))
        return false;
    *report = (struct report){.command = options->command->name,
                              .analysis = analysis,
                              .keeps_pieces = options->format->write_report == render_json};
    gate_judge(report, gate);
    if (gate->baseline)
        baseline_warn_of_doubts(gate->baseline, analysis->job);
    return true;
}

static int write_report(struct report *report, const struct options *options, const char *path)
{
    struct output output;

    if (!output_open(&output, path, report->analysis->job, false))
        return STATUS_ERROR;
    if (options->generate_suppressions)
        render_suppressions(output.file, report);
    else
        options->format->write_report(output.file, report);
    return output_close(&output, true) ? (int)report->status : STATUS_ERROR;
}

static int present(struct report *report, const struct options *options)
{
    struct report_place place;

    /* Only `gputrace run` names a run, and it checks each once. */
    report_place_take(&place, options->output, options->format, report->analysis->job, options->run != 0);
    int status = write_report(report, options, place.path);
    report_place_leave(&place);
    return status;
}

/* What an earlier baseline or --max-bytes excused belongs in the new baseline too. */
static bool write_baseline(struct report *report, const struct options *options)
{
    g_autoptr(GPtrArray) accepted = g_ptr_array_new();
    struct output output;

    if (report->obstacles->len) {
        complain("%s is not written from a run that cannot be judged: %s", options->write_baseline,
                 (const char *)report->obstacles->pdata[0]);
        return true;
    }
    FOR_EACH (struct finding, finding, report->analysis->findings) {
        if (options->gate.failing_kinds.has[finding->kind] && !finding->suppressed) {
            g_ptr_array_add(accepted, finding);
            finding->fails = false;
            finding->in_baseline = true;
        }
    }
    report_update_status(report);
    if (!output_open(&output, options->write_baseline, report->analysis->job, false))
        return false;
    g_autofree char *text = baseline_text(accepted);
    fputs(text, output.file);
    return output_close(&output, true);
}

/* Writes all that was asked for, clears the report, and returns the exit status. */
static int conclude(struct report *report, const struct options *options)
{
    int status =
        !options->write_baseline || write_baseline(report, options) ? present(report, options) : STATUS_ERROR;

    report_clear(report);
    return status;
}

int run_detectors(const struct options *options)
{
    struct report report;

    return judge(&report, options, options->traces, &options->gate) ? conclude(&report, options)
                                                                    : STATUS_ERROR;
}

int run_merge(const struct options *options)
{
    struct merge_options merging = {&options->analysis, &options->gate, options->fail_on.named,
                                    options->output};
    struct report report;

    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        merging.chosen_kinds.has[kind] |= options->fail_on.replaces_default;
    g_autofree char *error = merge_reports(&report, options->traces, &merging);
    if (error) {
        report_clear(&report);
        return complain("%s", error);
    }
    if (options->gate.baseline)
        baseline_warn_of_doubts(options->gate.baseline, report.analysis->job);
    return conclude(&report, options);
}

/* The old run is the baseline. What made it inconclusive makes the comparison so too. */
static int compare(struct report *old, const struct options *options)
{
    g_autoptr(GArray) baseline = baseline_new();
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    struct gate_options gate = options->gate;
    struct report new;

    FOR_EACH (struct finding, finding, old->analysis->findings) {
        /* In a run that was killed, `held` is what `unfreed` is in one that was not. */
        if (!finding->suppressed &&
            (gate.failing_kinds.has[finding->kind] || finding->kind == FINDING_HELD)) {
            baseline_add(baseline, finding);
            g_ptr_array_add(sources, finding);
        }
    }
    gate.baseline = baseline;
    gate.is_diff = true;
    if (!judge(&new, options, (char *[]){options->traces[1], NULL}, &gate))
        return STATUS_ERROR;
    new.fixed = g_ptr_array_new();
    new.fixed_symbols = old->analysis->symbols;
    FOR_EACH (struct finding, finding, sources) {
        finding->fails = false;
        if (!g_array_index(baseline, struct accepted, finding_at).seen && !new.obstacles->len)
            g_ptr_array_add(new.fixed, finding);
    }
    FOR_EACH (const char, warning, old->analysis->job->warnings)
        job_warn(new.analysis->job, "old run: %s", warning);
    FOR_EACH (const char, obstacle, old->obstacles)
        g_ptr_array_add(new.obstacles, g_strconcat("old run: ", obstacle, NULL));
    FOR_EACH (struct finding, finding, old->analysis->findings)
        if (lacks_symbols(old->analysis, finding))
            doubt_new_findings(&new, gate.allow_incomplete);
    mark_shared_notes(old->analysis->findings, new.analysis->findings);
    report_update_status(&new);
    int status = present(&new, options);
    report_clear(&new);
    return status;
}

int run_diff(const struct options *options)
{
    struct report old;

    if (!options->traces[1] || options->traces[2])
        return complain("diff needs two runs: gputrace-report diff OLD NEW");
    if (!judge(&old, options, (char *[]){options->traces[0], NULL}, &options->gate))
        return STATUS_ERROR;
    int status = compare(&old, options);
    report_clear(&old);
    return status;
}

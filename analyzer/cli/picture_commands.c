/* The commands that write a page, or a file for another tool. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "render/export.h"
#include "render/html.h"

static bool would_fill_terminal(const struct options *options)
{
    return !options->output && isatty(STDOUT_FILENO);
}

int run_html(const struct options *options)
{
    const char *path = would_fill_terminal(options) ? "gputrace.html" : options->output;
    struct analysis *analysis = open_analysis(options, options->traces, ALL_DETECTORS);
    struct output output;

    if (!analysis || !replay_analysis(analysis))
        return STATUS_ERROR;
    struct report report = {.command = "html", .analysis = analysis};
    gate_judge(&report, &options->gate);
    bool written = output_open(&output, path, analysis->job, false);
    if (written) {
        render_html(output.file, &report, !options->no_source);
        written = output_close(&output, true);
    }
    if (written && path != options->output)
        printf("The report is in %s\n", path);
    report_clear(&report);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

static bool read_measure(const char *name, enum measure *measure)
{
    static const char *const names[] = {
        [MEASURE_ALLOCATED] = "allocated", [MEASURE_PEAK] = "peak", [MEASURE_LIVE] = "live"};

    for (*measure = 0; *measure < G_N_ELEMENTS(names); ++*measure)
        if (g_ascii_strcasecmp(name, names[*measure]) == 0)
            return true;
    return false;
}

static bool is_format(const struct options *options, const char *format)
{
    return strcmp(options->format, format) == 0;
}

int run_export(const struct options *options)
{
    enum measure measure;
    struct output output;

    if (!read_measure(options->measure ?: "allocated", &measure))
        return complain("--measure %s: expected allocated, peak or live", options->measure);
    if (options->measure && !is_format(options, "folded"))
        return complain("--measure applies only to --format folded");
    if (is_format(options, "pprof") && would_fill_terminal(options))
        return complain("a pprof profile is binary; name a file with -o");
    struct analysis *analysis = open_analysis(options, options->traces, 0);
    if (!analysis)
        return STATUS_ERROR;
    if (!output_open(&output, options->output, analysis->job, false)) {
        analysis_free(analysis);
        return STATUS_ERROR;
    }
    if (is_format(options, "perfetto"))
        export_perfetto_begin(output.file, analysis);
    if (!replay_analysis(analysis)) {
        output_close(&output, false);
        return STATUS_ERROR;
    }
    warn_of_incomplete(analysis, NULL);
    if (is_format(options, "perfetto"))
        export_perfetto_end(output.file, analysis);
    else if (is_format(options, "pprof"))
        export_pprof(output.file, analysis);
    else if (is_format(options, "folded"))
        export_folded(output.file, analysis, measure);
    else
        export_csv(output.file, analysis);
    bool written = output_close(&output, true);
    print_warnings(analysis->job);
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

/* The commands that write a page, or a file for another tool. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "render/html.h"

static bool would_fill_terminal(const struct options *options)
{
    return !options->output && isatty(STDOUT_FILENO);
}

int run_html(const struct options *options)
{
    const char *path = would_fill_terminal(options) ? "gputrace.html" : options->output;
    struct analysis *analysis = open_analysis(options, options->traces);
    struct output output;

    if (!analysis || !replay_analysis(analysis))
        return STATUS_ERROR;
    struct report report = {.command = "html", .analysis = analysis};
    gate_judge(&report, &options->gate);
    bool written = output_open(&output, path, analysis->job, false);
    if (written) {
        render_html(output.file, &report, !options->analysis.hides_source);
        written = output_close(&output, true);
    }
    if (written && path != options->output)
        printf("The report is in %s\n", path);
    report_clear(&report);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

int run_export(const struct options *options)
{
    const struct format *format = options->format;
    struct output output;

    if (options->has_measure && !format->write_measured)
        return complain("--measure applies only to --format folded");
    if (strcmp(format->name, "openmetrics") == 0)
        return run_metrics(options);
    if (options->follows || options->interval_seconds > 0 || options->labels)
        return complain("--follow, --interval and --label apply only to --format openmetrics");
    if (format->binary_noun && would_fill_terminal(options))
        return complain("%s is binary; name a file with -o", format->binary_noun);
    struct analysis *analysis = open_analysis(options, options->traces);
    if (!analysis)
        return STATUS_ERROR;
    if (!output_open(&output, options->output, analysis->job, false)) {
        analysis_free(analysis);
        return STATUS_ERROR;
    }
    if (format->begin)
        format->begin(output.file, analysis);
    if (!replay_analysis(analysis)) {
        output_close(&output, false);
        return STATUS_ERROR;
    }
    warn_of_incomplete(analysis, NULL);
    if (format->write_measured)
        format->write_measured(output.file, analysis,
                               options->has_measure ? options->measure : MEASURE_ALLOCATED);
    else
        format->write_run(output.file, analysis);
    bool written = output_close(&output, true);
    print_warnings(analysis->job);
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

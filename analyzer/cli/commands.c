/* The commands that tell what a trace holds, and judge nothing. */
#include "cli/commands.h"

#include "cli/output.h"
#include "cli/progress.h"
#include "read/inputs.h"
#include "render/pack.h"
#include "render/render.h"
#include "render/terminal.h"

struct analysis *open_analysis(const struct options *options, char *const *traces, unsigned detectors)
{
    struct job *job = job_new();

    job->only_run = options->run;
    struct analysis *analysis =
        inputs_open(job, traces) ? analysis_new(job, &options->analysis, detectors) : NULL;
    if (!analysis) {
        complain("%s", job->error);
        job_free(job);
    }
    return analysis;
}

bool replay_analysis(struct analysis *analysis)
{
    const char *wanted = analysis->options.selection.device;
    bool found = !wanted;

    progress_watch(analysis->model);
    model_replay(analysis->model);
    analysis_report(analysis);
    FOR_EACH (struct device, device, analysis->job->devices)
        found |= model_device(analysis->model, device->id)->selected;
    if (found)
        return true;
    complain("--device %s: no such device in the trace; `summary` lists them", wanted);
    analysis_free(analysis);
    return false;
}

void print_warnings(const struct job *job)
{
    FOR_EACH (const char, warning, job->warnings)
        complain("warning: %s", warning);
}

static bool as_json(const struct options *options)
{
    return strcmp(options->format, "json") == 0;
}

int run_summary(const struct options *options)
{
    struct analysis *analysis = open_analysis(options, options->traces, 0);
    struct output output;

    if (analysis && !as_json(options) && is_terminal(stdout))
        analysis->history = history_start(analysis->model, UINT64_MAX);
    if (!analysis || !replay_analysis(analysis))
        return STATUS_ERROR;
    warn_of_incomplete(analysis, NULL);
    bool written = output_open(&output, options->output, analysis->job, false);
    if (written) {
        (as_json(options) ? render_summary_json : render_summary_text)(output.file, analysis);
        written = output_close(&output, true);
    }
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

int run_dump(const struct options *options)
{
    struct analysis *analysis = open_analysis(options, options->traces, 0);
    struct output output;

    if (!analysis)
        return STATUS_ERROR;
    bool written = output_open(&output, options->output, analysis->job, false);
    if (written) {
        render_dump(output.file, analysis, as_json(options));
        written = output_close(&output, true);
    }
    if (!as_json(options))
        print_warnings(analysis->job);
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

int run_pack(const struct options *options)
{
    struct output output;

    if (!options->output)
        return complain("pack needs -o FILE");
    struct analysis *analysis = open_analysis(options, options->traces, 0);
    if (!analysis || !replay_analysis(analysis))
        return STATUS_ERROR;
    warn_of_incomplete(analysis, NULL);
    bool written = output_open(&output, options->output, analysis->job, true) &&
                   output_close(&output, render_pack(output.file, analysis));
    print_warnings(analysis->job);
    if (analysis->job->error)
        complain("%s", analysis->job->error);
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

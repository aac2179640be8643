/* The commands that tell what a trace holds, and judge nothing. */
#include "cli/commands.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/output.h"
#include "model/block_table.h"
#include "read/inputs.h"
#include "render/pack.h"
#include "render/terminal.h"
#include "text/progress.h"

struct analysis *open_analysis(const struct options *options, char *const *traces)
{
    struct job *job = job_new();

    job->only_run = options->run;
    struct analysis *analysis =
        inputs_open(job, traces) ? analysis_new(job, &options->analysis, options->command->detectors) : NULL;
    if (!analysis) {
        complain("%s", job->error);
        job_free(job);
    }
    return analysis;
}

bool has_selected_device(const struct analysis *analysis)
{
    const char *wanted = analysis->options.selection.device;

    if (!wanted)
        return true;
    FOR_EACH (struct device, device, analysis->job->devices)
        if (model_device(analysis->model, device->id)->selected)
            return true;
    complain("--device %s: no such device in the trace; `summary` lists them", wanted);
    return false;
}

void allow_progress_bar(void)
{
    struct stat status;
    bool is_piped =
        fstat(STDOUT_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));

    if (is_terminal(stderr) && !is_piped)
        progress_allow();
}

bool replay_analysis(struct analysis *analysis)
{
    allow_progress_bar();
    model_replay(analysis->model);
    block_table_close(&analysis->model->blocks);
    analysis_report(analysis);
    progress_wipe();
    if (has_selected_device(analysis))
        return true;
    analysis_free(analysis);
    return false;
}

void print_warnings(const struct job *job)
{
    FOR_EACH (const char, warning, job->warnings)
        complain("warning: %s", warning);
}

int run_summary(const struct options *options)
{
    struct analysis *analysis = open_analysis(options, options->traces);
    struct output output;

    if (analysis && options->format->is_for_people && is_terminal(stdout))
        analysis->history = history_start(analysis->model, UINT64_MAX);
    if (analysis && options->format->begin)
        options->format->begin(NULL, analysis);
    if (!analysis || !replay_analysis(analysis))
        return STATUS_ERROR;
    warn_of_incomplete(analysis, NULL);
    bool written = output_open(&output, options->output, analysis->job, false);
    if (written) {
        options->format->write_run(output.file, analysis);
        written = output_close(&output, true);
    }
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

int run_dump(const struct options *options)
{
    struct analysis *analysis = open_analysis(options, options->traces);
    struct output output;

    if (!analysis)
        return STATUS_ERROR;
    bool written = output_open(&output, options->output, analysis->job, false);
    if (written) {
        options->format->write_run(output.file, analysis);
        written = output_close(&output, true);
    }
    if (options->format->is_for_people)
        print_warnings(analysis->job);
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

int run_pack(const struct options *options)
{
    struct output output;

    if (!options->output)
        return complain("pack needs -o FILE");
    struct analysis *analysis = open_analysis(options, options->traces);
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

/* `export --format openmetrics`: once, or again and again while the run goes on. */
#include <signal.h>
#include <time.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "read/folded.h"
#include "read/follow.h"
#include "render/openmetrics.h"
#include "top/top.h"

enum {
    DEFAULT_INTERVAL_SECONDS = 15,
    /* It reads more often than it writes, since a bounded trace soon folds its older events away. */
    LONGEST_NAP_MICROSECONDS = G_USEC_PER_SEC / 2,
    MOST_OPENINGS = 5,
};

static volatile sig_atomic_t is_told_to_stop;

static void stop(G_GNUC_UNUSED int number)
{
    is_told_to_stop = true;
}

static bool write_metrics(const struct options *options, struct analysis *analysis, struct gauges *gauges,
                          uint64_t now)
{
    struct output output;

    if (!output_open(&output, options->output, analysis->job, false))
        return false;
    openmetrics_write(output.file, analysis, gauges, now, options->labels);
    return output_close(&output, true);
}

/* Returns the run's time by the clock, which is never before its latest event. */
static uint64_t present_time(const struct model *model)
{
    uint64_t clock = (uint64_t)g_get_real_time() * 1000, began = model->job->began_wall;

    return began && clock > began ? MAX(clock - began, model->now) : model->now;
}

static bool is_running(const struct job *job)
{
    FOR_EACH (const struct process, process, job->processes)
        if (process->end == END_RUNNING && process_is_selected(job, process))
            return true;
    return false;
}

static int export_once(const struct options *options)
{
    struct analysis *analysis = open_analysis(options, options->traces);

    if (!analysis)
        return STATUS_ERROR;
    bool is_live = is_running(analysis->job);
    struct gauges *gauges = gauges_start(analysis->model, !is_live && !options->analysis.selection.at);
    /* A long replay must not pass for a time in which the program did nothing. */
    uint64_t now = is_live && !options->analysis.selection.at ? present_time(analysis->model) : 0;
    if (!replay_analysis(analysis)) {
        gauges_free(gauges);
        return STATUS_ERROR;
    }
    warn_of_incomplete(analysis, NULL);
    bool written = write_metrics(options, analysis, gauges, MAX(now, analysis->model->now));
    print_warnings(analysis->job);
    gauges_free(gauges);
    analysis_free(analysis);
    return written ? STATUS_CLEAN : STATUS_ERROR;
}

/* Returns false if a signal came first. The gauges are not written before that, or they would show the past.
 */
static bool catch_up(struct watch *watch)
{
    while (!watch_read(watch, g_get_monotonic_time() + LONGEST_NAP_MICROSECONDS))
        if (is_told_to_stop)
            return false;
    return true;
}

/* Unlike g_usleep(), this ends at a signal. */
static void nap(gint64 microseconds)
{
    if (microseconds > 0 && !is_told_to_stop)
        nanosleep(&(struct timespec){.tv_nsec = MIN(microseconds, LONGEST_NAP_MICROSECONDS) * 1000}, NULL);
}

/* A run is opened again whenever a fold overtakes its reader, and then has the same warnings. Only the
 * figures of its coarse part differ, so they are left out of what is remembered in `told`. */
static void warn_once(GHashTable *told, const char *warning)
{
    const char *figures = strstr(warning, COARSE_FOR_ITS_FIRST);

    if (g_hash_table_add(told, figures ? g_strndup(warning, (gsize)(figures - warning)) : g_strdup(warning)))
        complain("warning: %s", warning);
}

/* Follows one run, until a signal or the next run. Returns false if the file could never be written. Later
 * failures, as of a full disk, may pass. */
static bool follow_run(const struct options *options, struct watch *watch, struct gauges *gauges,
                       GHashTable *told)
{
    const struct job *job = watch->analysis->job;
    gint64 interval = (gint64)((options->interval_seconds ?: DEFAULT_INTERVAL_SECONDS) * G_USEC_PER_SEC),
           due = 0;
    guint warned = 0;

    for (bool is_last = false; !is_last && !follow_is_replaced(job); nap(due - g_get_monotonic_time())) {
        uint64_t now = present_time(watch->analysis->model);
        is_last = is_told_to_stop;
        /* A reader that a fold has overtaken takes the process for ended, and its memory for free. */
        if (!catch_up(watch) || follow_is_replaced(job))
            break;
        if (is_last || g_get_monotonic_time() >= due) {
            if (!write_metrics(options, watch->analysis, gauges, MAX(now, watch->analysis->model->now)) &&
                !due)
                return false;
            due = g_get_monotonic_time() + interval;
        }
        for (; warned < job->warnings->len; warned++)
            warn_once(told, job->warnings->pdata[warned]);
    }
    return true;
}

static bool has_unreadable_trace(const struct job *job)
{
    FOR_EACH (const struct process, process, job->processes)
        if (!process->pid && process->gap)
            return true;
    return false;
}

/* Ranks start together, and a trace that one has made but not yet begun would count as damaged for good. */
static struct analysis *open_when_begun(const struct options *options)
{
    struct analysis *analysis = open_analysis(options, options->traces);

    for (unsigned tries = 1; analysis && tries < MOST_OPENINGS && has_unreadable_trace(analysis->job);
         tries++) {
        analysis_free(analysis);
        nap(LONGEST_NAP_MICROSECONDS);
        analysis = open_analysis(options, options->traces);
    }
    return analysis;
}

static int follow(const struct options *options)
{
    const struct selection *selection = &options->analysis.selection;

    if (!options->output || strcmp(options->output, "-") == 0)
        return complain("--follow needs a file to rewrite, as in: -o gputrace.prom");
    if (selection->at || selection->from || selection->to)
        return complain("--at, --from and --to do not apply to --follow");
    wait_for_trace(options->traces[0]);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    do {
        struct watch watch = {.analysis = open_when_begun(options), .paths = options->traces};
        if (!watch.analysis)
            return STATUS_ERROR;
        watch_start(&watch);
        struct gauges *gauges = gauges_start(watch.analysis->model, false);
        bool written = follow_run(options, &watch, gauges, told);
        if (!follow_is_overtaken(watch.analysis->job))
            g_hash_table_remove_all(told);
        gauges_free(gauges);
        watch_finish(&watch);
        if (!written)
            return STATUS_ERROR;
    } while (!is_told_to_stop);
    return STATUS_CLEAN;
}

int run_metrics(const struct options *options)
{
    if (options->interval_seconds > 0 && !options->follows)
        return complain("--interval applies only to --follow");
    return options->follows ? follow(options) : export_once(options);
}

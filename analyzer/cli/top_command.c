/* `top`: the live view, or one snapshot of it. */
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "top/top.h"

static bool has_content(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size);
}

static bool is_ready(const char *path)
{
    /* It is looked at first, or a folder that is made in between would pass for a file. */
    bool is_there = strcmp(path, "-") == 0 || has_content(path);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *inside = g_build_filename(path, name, NULL);
        if (has_content(inside))
            return true;
    }
    return !folder && is_there;
}

void wait_for_trace(const char *path)
{
    if (!is_ready(path))
        complain("waiting for %s; Ctrl-C gives up", path);
    while (!is_ready(path))
        g_usleep(G_USEC_PER_SEC / 10);
}

static bool write_snapshot(struct watch *watch, const char *path)
{
    struct output output;

    allow_progress_bar();
    watch_read(watch, G_MAXINT64);
    if (!has_selected_device(watch->analysis))
        return false;
    verdicts_update(watch, true);
    if (!output_open(&output, path, watch->analysis->job, false))
        return false;
    g_autoptr(GArray) lines = top_lines(watch, 0, 0);
    FOR_EACH_VALUE (const struct line, line, lines)
        fprintf(output.file, "%s\n", line->text);
    return output_close(&output, true);
}

int run_top(const struct options *options)
{
    bool is_live = !options->output && !options->analysis.selection.at && is_terminal(stdout);

    if (options->analysis.selection.from || options->analysis.selection.to)
        return complain("--from and --to do not apply to top");
    if (is_live)
        wait_for_trace(options->traces[0]);
    for (;;) {
        struct watch watch = {open_analysis(options, options->traces), options->traces,
                              .gate = &options->gate};
        if (!watch.analysis)
            return STATUS_ERROR;
        watch_start(&watch);
        enum showing showing = is_live ? top_show(&watch) : NOT_SHOWN;
        bool shown = showing != NOT_SHOWN || write_snapshot(&watch, options->output);
        watch_finish(&watch);
        if (showing != SHOWN_UNTIL_NEXT_RUN)
            return shown ? STATUS_CLEAN : STATUS_ERROR;
    }
}

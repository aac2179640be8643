#include "cli/progress.h"

#include <sys/stat.h>
#include <unistd.h>

#include "read/source.h"
#include "render/terminal.h"

enum {
    FIRST_AFTER = G_USEC_PER_SEC,
    NEXT_AFTER = G_USEC_PER_SEC / 10,
    BAR_WIDTH = 20,
};

static gint64 next_time;
static bool is_shown;

static void show(const struct model *model)
{
    uint64_t read = 0, whole = 0;

    if (!model) {
        fputs(is_shown ? "\r\033[K" : "", stderr);
        is_shown = false;
        return;
    }
    if (g_get_monotonic_time() < next_time)
        return;
    next_time = g_get_monotonic_time() + NEXT_AFTER;
    FOR_EACH (struct source, source, model->job->sources) {
        if (model->selection.pid && source->process->pid != model->selection.pid)
            continue;
        read += MIN(source->offset, source->limit);
        whole += source->limit;
    }
    int percent = whole ? (int)(100 * read / whole) : 100;
    fprintf(stderr, "\rreading [%-*.*s] %3d%%\033[K", BAR_WIDTH, percent * BAR_WIDTH / 100,
            "####################", percent);
    is_shown = true;
}

void progress_watch(struct model *model)
{
    struct stat status;

    if (!is_terminal(stderr) ||
        (fstat(STDOUT_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))))
        return;
    next_time = g_get_monotonic_time() + FIRST_AFTER;
    model->progress = show;
}

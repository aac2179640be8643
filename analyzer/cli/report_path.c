#include "cli/report_path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/complain.h"
#include "read/files.h"
#include "read/ranks.h"

enum {
    LARGEST_REPORT = 256 << 20,
    /* Each wait lasts a millisecond. Past these, the holder of the lock is taken to be stuck. */
    MOST_WAITS = 30000,
};

/* The process with the lowest rank stands for the report, or else the first. */
static const struct process *leading_process(const struct job *job)
{
    static const struct process nobody = {.host = ""};
    const struct process *leader = NULL;
    uint64_t lowest = UINT64_MAX;

    FOR_EACH (const struct process, process, job->processes) {
        struct rank rank = rank_of(process);
        uint64_t order = rank.is_known ? rank.number : UINT64_MAX - 1;
        if (process_is_selected(job, process) && order < lowest) {
            leader = process;
            lowest = order;
        }
    }
    return leader ?: &nobody;
}

/* A host's name comes from a trace, and must not lead out of the folder. */
static void append_host(GString *path, const struct process *process)
{
    g_autofree char *host = g_strdup(*process->host ? process->host : g_get_host_name());

    g_string_append(path, g_strcanon(host, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_", '_'));
}

/* Appends what the % sequence at `at` stands for, and returns its last character. An unknown one stands for
 * itself. */
static const char *append_sequence(GString *path, const char *at, const struct process *process)
{
    const char *close = g_str_has_prefix(at, "%q{") ? strchr(at, '}') : NULL;

    if (close) {
        g_autofree char *name = g_strndup(at + 3, (gsize)(close - at - 3));
        g_string_append(path, g_getenv(name) ?: "");
        return close;
    }
    if (at[1] == 'h')
        append_host(path, process);
    else if (at[1] == 'p' || at[1] == 'r')
        g_string_append_printf(path, "%u", at[1] == 'p' ? process->pid : rank_of(process).number);
    else
        g_string_append_c(path, '%');
    return at[1] && strchr("hpr%", at[1]) ? at + 1 : at;
}

static void append_name(GString *path, const struct format *format, const struct process *process)
{
    static const char *const suffixes[][2] = {{"text", "txt"}, {"junit", "xml"}, {"markdown", "md"}};
    const char *suffix = format->name;
    struct rank rank = rank_of(process);

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (strcmp(format->name, suffixes[i][0]) == 0)
            suffix = suffixes[i][1];
    if (rank.is_known) {
        g_string_append_printf(path, "rank-%u.%s", rank.number, suffix);
    } else {
        append_host(path, process);
        g_string_append_printf(path, ".p%u.%s", process->pid, suffix);
    }
}

static char *expand(const char *pattern, const struct format *format, const struct process *process)
{
    GString *path = g_string_new("");

    for (const char *at = pattern; *at; at++) {
        if (*at == '%')
            at = append_sequence(path, at, process);
        else
            g_string_append_c(path, *at);
    }
    if (g_str_has_suffix(pattern, "/")) {
        /* If this fails, so will the file, with the reason. */
        g_mkdir_with_parents(path->str, 0777);
        append_name(path, format, process);
    }
    return g_string_free(path, false);
}

/* Returns a descriptor that holds the lock, or -1. Some shared file systems have no locks. */
static int lock_folder_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (unsigned waits = 0; descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) &&
                             errno == EWOULDBLOCK && waits < MOST_WAITS;
         waits++)
        g_usleep(G_TIME_SPAN_MILLISECOND);
    return descriptor;
}

/* A rank that finished before this one began is only known by the launch that its JSON names. */
static bool is_report_of_peer(const char *path, const struct job *job, const struct rank *rank)
{
    int descriptor = open_regular_file(path);
    struct stat status = {0};

    if (descriptor < 0)
        return false;
    fstat(descriptor, &status);
    bool is_peers =
        status.st_size &&
        (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec >= job->only_run;
    g_autofree char *text =
        !is_peers && rank->launch_is_unique ? read_text(descriptor, LARGEST_REPORT) : NULL;
    g_autofree char *launch = g_strdup_printf("\"launch\":\t\"%s\"", rank->launch);
    close(descriptor);
    return is_peers || (text && strstr(text, launch));
}

/* Returns "gpu.rank-3.json" for "gpu.json". */
static char *path_beside(const char *path, uint32_t rank)
{
    const char *dot = strrchr(path, '.');
    int stem = (int)(dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path));

    return g_strdup_printf("%.*s.rank-%u%s", stem, path, rank, path + stem);
}

void report_place_take(struct report_place *place, const char *pattern, const struct format *format,
                       const struct job *job, bool is_first_check)
{
    const struct process *process = leading_process(job);
    struct rank rank = rank_of(process);
    struct stat status;

    *place = (struct report_place){pattern ? expand(pattern, format, process) : NULL, -1};
    if (!pattern || !is_first_check || !rank.is_known || g_str_has_suffix(pattern, "/") ||
        strcmp(pattern, "-") == 0 || (lstat(place->path, &status) == 0 && !S_ISREG(status.st_mode)))
        return;
    place->lock = lock_folder_of(place->path);
    g_autofree char *beside = path_beside(place->path, rank.number);
    if (is_report_of_peer(place->path, job, &rank)) {
        complain("another rank has written %s, so this report goes to %s", place->path, beside);
        g_free(place->path);
        place->path = g_steal_pointer(&beside);
    } else if (g_file_test(place->path, G_FILE_TEST_EXISTS)) {
        /* This rank may have gone beside it in the run whose report it now replaces. */
        unlink(beside);
    }
}

void report_place_leave(struct report_place *place)
{
    if (place->lock >= 0)
        close(place->lock);
    g_clear_pointer(&place->path, g_free);
}

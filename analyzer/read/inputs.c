#include "read/inputs.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gputrace/in_use.h"
#include "read/files.h"
#include "read/snapshot.h"

enum {
    LARGEST_LOG = 256 << 20,
    LARGEST_SNAPSHOT_GIB = 4,
    LONGEST_START_MS = 2000,
};

struct opener {
    struct job *job;
    GHashTable *seen;
};

bool is_trace_file(const char *path)
{
    int descriptor = open_regular_file(path);

    if (descriptor < 0)
        return false;
    bool is_trace = begins_with(descriptor, 0, TRACE_MAGIC) || begins_with(descriptor, 0, RING_MAGIC);
    close(descriptor);
    return is_trace;
}

static bool is_new(struct opener *opener, int descriptor)
{
    struct stat status = {0};

    fstat(descriptor, &status);
    return g_hash_table_add(opener->seen,
                            g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino));
}

static bool open_log(struct job *job, const char *path, int descriptor, GString *bytes)
{
    if (!read_rest(descriptor, bytes, LARGEST_LOG))
        return errno == EFBIG
                   ? job_fail(job, "%s: not a trace, and too large for an ArrayFire log (over %d MiB)", path,
                              LARGEST_LOG >> 20)
                   : job_fail(job, "%s: %s", path, g_strerror(errno));
    g_autofree char *text = text_from_bytes(bytes->str, bytes->len);
    if (!*text)
        return job_fail(job, "%s: empty, so no trace: nothing recorded to it", path);
    if (g_str_has_prefix(text, TRACE_MAGIC))
        return job_fail(job, "%s: a trace cannot be read from a pipe; name its file", path);
    return arrayfire_import(job, path, text) ||
           job_fail(job, "%s: not a gputrace trace, a PyTorch snapshot or an ArrayFire AF_TRACE=mem log",
                    path);
}

static bool open_snapshot(struct job *job, const char *path, int descriptor, GString *bytes)
{
    if (read_rest(descriptor, bytes, (size_t)LARGEST_SNAPSHOT_GIB << 30))
        return snapshot_import(job, path, (const uint8_t *)bytes->str, bytes->len);
    if (errno == EFBIG)
        return job_fail(
            job, "%s: too large for a PyTorch snapshot (over %d GiB); record with a smaller max_entries",
            path, LARGEST_SNAPSHOT_GIB);
    return job_fail(job, "%s: %s", path, g_strerror(errno));
}

/* Returns the command that unpacks a file which begins with these bytes, or NULL. */
static const char *unpacker_for(const GString *bytes)
{
    static const char *const unpackers[][2] = {{"\3757zXZ", "xz -dc"},
                                               {"\037\213", "gzip -dc"},
                                               {"\050\265\057\375", "zstd -dc"},
                                               {"BZh", "bzip2 -dc"},
                                               {"PK\003\004", "unzip -p"}};

    for (size_t i = 0; i < G_N_ELEMENTS(unpackers); i++)
        if (g_str_has_prefix(bytes->str, unpackers[i][0]))
            return unpackers[i][1];
    return NULL;
}

/* Opens what is not a trace. It may be a pipe, so nothing is read twice. */
static bool open_foreign(struct job *job, const char *path, int descriptor)
{
    g_autoptr(GString) bytes = g_string_new("");

    if (!read_until(descriptor, bytes, MAGIC_SIZE))
        return job_fail(job, "%s: %s", path, g_strerror(errno));
    if (unpacker_for(bytes))
        return job_fail(job, "%s: compressed; unpack it first, as with `%s`", path, unpacker_for(bytes));
    if (begins_like_pickle((const uint8_t *)bytes->str, bytes->len))
        return open_snapshot(job, path, descriptor, bytes);
    return open_log(job, path, descriptor, bytes);
}

/* Something with a trace's name that cannot be read may be the very process that leaked. */
static void note_unreadable(struct job *job, const char *path, const char *reason)
{
    source_note_gap(source_new(job, path), "%s", reason);
}

/* A process makes its trace a moment before it writes the header, and one rank's check can fall into that
 * moment of another's start. */
static void await_header(int descriptor)
{
    struct stat status;

    for (unsigned waited = 0; waited < LONGEST_START_MS; waited++) {
        if (fstat(descriptor, &status) != 0 || status.st_size)
            return;
        gint64 changed = status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
        if (!file_is_locked(descriptor) && g_get_real_time() - changed > G_USEC_PER_SEC)
            return;
        g_usleep(1000);
    }
}

enum naming {
    NAMED_BY_USER,
    NAMED_LIKE_A_TRACE,
    NAMED_OTHERWISE,
};

static bool open_found(struct opener *opener, const char *path, int descriptor, enum naming naming)
{
    if (!is_new(opener, descriptor))
        return true;
    if (naming == NAMED_LIKE_A_TRACE)
        await_header(descriptor);
    if (begins_with(descriptor, 0, TRACE_MAGIC))
        return trace_open(opener->job, path, descriptor);
    if (begins_with(descriptor, 0, RING_MAGIC))
        return true;
    if (naming == NAMED_LIKE_A_TRACE)
        note_unreadable(opener->job, path, "the trace's header is damaged or cut short");
    return naming != NAMED_BY_USER || open_foreign(opener->job, path, descriptor);
}

static int compare_names(gconstpointer left, gconstpointer right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* With `base`, only its siblings. */
static bool open_in_folder(struct opener *opener, const char *folder, const char *base)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    if (!listing)
        return base || job_fail(opener->job, "%s: %s", folder, g_strerror(errno));
    for (const char *name; (name = g_dir_read_name(listing));)
        if (!base || is_sibling_name(name, base))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    FOR_EACH (const char, name, names) {
        g_autofree char *path =
            strcmp(folder, ".") == 0 ? g_strdup(name) : g_build_filename(folder, name, NULL);
        bool like_a_trace = g_regex_match_simple("\\.p[0-9]+(\\.[0-9]+)?$", name, G_REGEX_RAW, 0);
        int descriptor = open_regular_file(path);

        if (descriptor < 0 && errno != EINVAL && errno != ENOENT)
            note_unreadable(opener->job, path, g_strerror(errno));
        if (descriptor < 0)
            continue;
        bool opened =
            open_found(opener, path, descriptor, like_a_trace ? NAMED_LIKE_A_TRACE : NAMED_OTHERWISE);
        close(descriptor);
        if (!opened)
            return false;
    }
    return true;
}

static bool open_named(struct opener *opener, const char *path)
{
    struct job *job = opener->job;

    if (strcmp(path, "-") == 0)
        return !is_new(opener, STDIN_FILENO) || open_foreign(job, "standard input", STDIN_FILENO);
    if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
        guint before = g_hash_table_size(opener->seen), sources = job->sources->len;
        return open_in_folder(opener, path, NULL) &&
               (job->sources->len > sources || (sources && g_hash_table_size(opener->seen) == before) ||
                job_fail(job, "%s: no trace in this folder", path));
    }
    /* A pipe, as from <(...), can hold a log or a snapshot. One that nobody writes to reads as empty and does
     * not block. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return job_fail(job, "%s: %s%s", path, g_strerror(errno),
                        errno == ENOENT ? " (a program that makes no GPU call writes no trace)" : "");
    fcntl(descriptor, F_SETFL, 0);
    bool opened = open_found(opener, path, descriptor, NAMED_BY_USER),
         is_trace = begins_with(descriptor, 0, TRACE_MAGIC);
    close(descriptor);
    g_autofree char *folder = g_path_get_dirname(path), *base = g_path_get_basename(path);
    return opened && (!is_trace || open_in_folder(opener, folder, base));
}

bool inputs_open(struct job *job, char *const *paths)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct opener opener = {job, seen};

    for (char *const *path = paths; *path; path++)
        if (!open_named(&opener, *path))
            return false;
    return job->sources->len || job_fail(job,
                                         job->only_run ? "%s holds no trace of that run"
                                                       : "%s is a ring; name the trace beside it",
                                         paths[0]);
}

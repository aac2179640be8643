/* From the paths that the user names to parsed documents. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "merge/internal.h"
#include "read/files.h"

enum {
    LARGEST_REPORT_MIB = 256,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_output(const struct merge *merge, const struct stat *input)
{
    struct stat output;

    return merge->options->output && stat(merge->options->output, &output) == 0 && S_ISREG(output.st_mode) &&
           output.st_dev == input->st_dev && output.st_ino == input->st_ino;
}

/* A pattern such as *.json also matches what the last merge wrote, which is passed over. */
static void protect_from_output(struct merge *merge, const char *path, const char *text)
{
    cJSON *document = cJSON_Parse(text);
    const char *command = text_field(document, "command");

    if (command && strcmp(command, "merge") != 0 && !merge->error)
        merge->error = g_strdup_printf("will not write over %s: it is one of the reports", path);
    cJSON_Delete(document);
}

/* Several reports may follow each other, as when `cat` has joined them. */
static void read_documents(struct merge *merge, const char *path, const char *text)
{
    const char *end = text + strlen(text);

    for (const char *at = text;;) {
        at += strspn(at, " \t\n");
        at += g_str_has_prefix(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        if (!*at)
            return;
        bool is_object = *at == '{';
        cJSON *document = is_object ? cJSON_ParseWithLengthOpts(at, (size_t)(end - at), &at, false) : NULL;
        if (!document) {
            merge_obstruct(merge, "%s %s", path,
                           is_object || at > text ? "is damaged: its JSON is cut short or broken"
                                                  : "is not JSON; write it with `check --format json`");
            return;
        }
        merge_add(merge, path, document);
        cJSON_Delete(document);
    }
}

static void read_open_file(struct merge *merge, const char *path, int descriptor)
{
    struct stat status = {0};

    fstat(descriptor, &status);
    if (!g_hash_table_add(merge->files,
                          g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)))
        return;
    if (begins_with(descriptor, 0, TRACE_MAGIC)) {
        merge_obstruct(merge, "%s is a trace; merge takes what `check --format json` makes of one", path);
        return;
    }
    g_autofree char *text = read_text(descriptor, (size_t)LARGEST_REPORT_MIB << 20);
    if (!text && errno == EFBIG)
        merge_obstruct(merge, "%s is larger than %d MiB", path, LARGEST_REPORT_MIB);
    else if (!text)
        merge_obstruct(merge, "%s cannot be read: %s", path, g_strerror(errno));
    else if (is_output(merge, &status))
        protect_from_output(merge, path, text);
    else if (!text[strspn(text, " \t\n")])
        merge_obstruct(merge, "%s is empty", path);
    else
        read_documents(merge, path, text);
}

/* A pipe that nobody writes to reads as empty and does not block. */
static void read_file(struct merge *merge, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (descriptor < 0) {
        merge_obstruct(merge, "%s cannot be read: %s", path, g_strerror(errno));
        return;
    }
    fcntl(descriptor, F_SETFL, 0);
    read_open_file(merge, path, descriptor);
    close(descriptor);
}

static int compare_names(gconstpointer left, gconstpointer right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static void read_folder(struct merge *merge, const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    int error = errno;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        const char *suffix = strrchr(name, '.');
        /* Hidden files are such as the ._NAME that macOS leaves beside each copy. */
        if (*name != '.' && suffix && g_ascii_strcasecmp(suffix, ".json") == 0)
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    if (!listing)
        merge_obstruct(merge, "%s cannot be read: %s", folder, g_strerror(error));
    else if (!paths->len)
        merge_obstruct(merge, "%s holds no file named *.json", folder);
    g_ptr_array_sort(paths, compare_names);
    FOR_EACH (const char, path, paths)
        read_file(merge, path);
}

void merge_read(struct merge *merge, const char *path)
{
    if (strcmp(path, "-") == 0)
        read_open_file(merge, "standard input", STDIN_FILENO);
    else if (g_file_test(path, G_FILE_TEST_IS_DIR))
        read_folder(merge, path);
    else
        read_file(merge, path);
}

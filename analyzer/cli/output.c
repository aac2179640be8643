#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/complain.h"
#include "read/inputs.h"
#include "text/progress.h"

static bool is_input(const struct job *job, const struct stat *target)
{
    struct stat status;

    FOR_EACH (struct process, process, job->processes)
        if (stat(process->trace_path, &status) == 0 && status.st_dev == target->st_dev &&
            status.st_ino == target->st_ino)
            return true;
    return false;
}

static FILE *open_temporary(struct output *output, mode_t mode)
{
    output->temporary = g_strconcat(output->path, ".XXXXXX", NULL);
    int descriptor = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, (int)mode);

    if (descriptor >= 0)
        return fdopen(descriptor, "w");
    g_clear_pointer(&output->temporary, g_free);
    return NULL;
}

bool output_open(struct output *output, const char *path, const struct job *job, bool may_replace_trace)
{
    struct stat status;

    *output = (struct output){.file = stdout, .path = "standard output"};
    if (!path || strcmp(path, "-") == 0)
        return true;
    output->path = path;
    if (stat(path, &status) == 0 && (is_input(job, &status) || (!may_replace_trace && is_trace_file(path)))) {
        complain("will not write over %s: it is a trace", path);
        return false;
    }
    /* A device, a pipe or a link is written through; renaming would replace the thing itself. */
    output->file = NULL;
    if (lstat(path, &status) != 0)
        output->file = open_temporary(output, may_replace_trace ? 0600 : 0666);
    else if (S_ISREG(status.st_mode))
        output->file = open_temporary(output, status.st_mode & 0777);
    if (!output->file)
        output->file = fopen(path, "we");
    if (!output->file)
        complain("cannot write %s: %s", path, g_strerror(errno));
    return output->file != NULL;
}

bool output_close(struct output *output, bool keep)
{
    progress_wipe();
    bool written = fflush(output->file) == 0 && !ferror(output->file);
    int error = errno;

    if (output->file != stdout && fclose(output->file) && written) {
        written = false;
        error = errno;
    }
    if (output->temporary && written && keep && rename(output->temporary, output->path)) {
        written = false;
        error = errno;
    }
    if (output->temporary && !(written && keep))
        unlink(output->temporary);
    g_clear_pointer(&output->temporary, g_free);
    if (!written)
        complain("cannot write %s: %s", output->path, g_strerror(error));
    return written && keep;
}

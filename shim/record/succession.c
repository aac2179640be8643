#include "record/succession.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "gputrace/fold.h"
#include "record/trace_path.h"

enum {
    /* The kernel takes about a millisecond to free this much. */
    DISCARDED_AT_ONCE = 4 << 20,
};

static bool name_successor(char successor[PATH_MAX], const char *path)
{
    return snprintf(successor, PATH_MAX, "%s" FOLD_SUFFIX, path) < PATH_MAX;
}

void succession_remove_leftover(const char *path)
{
    char successor[PATH_MAX];

    if (name_successor(successor, path))
        remove_if_begins_with(successor, TRACE_MAGIC);
}

/* Whoever was given the right to read the trace keeps it. A service's seccomp filter may kill for these
 * calls, so they are only made if somebody has changed the trace's rights. */
static void copy_rights(int descriptor, const struct stat *trace)
{
    struct stat own;

    if (fstat(descriptor, &own) != 0)
        return;
    bool has_group = own.st_gid == trace->st_gid ||
                     ((trace->st_mode & S_IRWXG) && fchown(descriptor, (uid_t)-1, trace->st_gid) == 0);
    mode_t mode = trace->st_mode & (has_group ? 0666 : 0606);
    if (mode != (own.st_mode & 0666))
        fchmod(descriptor, mode);
}

int succession_begin(struct trace_file *successor, struct trace_file *trace)
{
    struct stat status;

    *successor = (struct trace_file){.descriptor = -1, .header = trace->header};
    successor->header.length = 0;
    if (!trace_file_has_its_name(trace, &status))
        return -ESTALE;
    if (!name_successor(successor->path, trace->path))
        return -ENAMETOOLONG;
    succession_remove_leftover(trace->path);
    int descriptor = open(successor->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return -errno;
    lock_file(descriptor);
    return trace_file_adopt(successor, descriptor) ?: trace_file_write_header(successor);
}

/* Some file systems write all of a file out before they rename it over another, which can take seconds. They
 * do not for an exchange. */
static int take_name(const char *from, const char *to)
{
    enum {
        EXCHANGE = 1 << 1
    };

    if (syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, EXCHANGE) != 0)
        return rename(from, to) ? -errno : 0;
    unlink(from);
    return 0;
}

int succession_complete(struct trace_file *trace, struct trace_file *successor,
                        struct trace_file *predecessor)
{
    struct stat status;
    int error = trace_file_write_header(successor);

    if (error)
        return error;
    if (!trace_file_has_its_name(successor, &status) || !trace_file_has_its_name(trace, &status))
        return -ESTALE;
    copy_rights(successor->descriptor, &status);
    /* In this order the note is true of whichever file has the name, wherever the process is stopped. */
    if (trace->note) {
        __atomic_store_n(&trace->note->events_offset, 0, __ATOMIC_RELEASE);
        __atomic_store_n(&trace->note->length, 0, __ATOMIC_RELEASE);
    }
    error = take_name(successor->path, trace->path);
    if (!error) {
        *predecessor = *trace;
        trace->descriptor = successor->descriptor;
        trace->device = successor->device;
        trace->inode = successor->inode;
        trace->header.length = successor->header.length;
        successor->descriptor = -1;
    }
    if (trace->note)
        __atomic_store_n(&trace->note->length, trace->header.length, __ATOMIC_RELEASE);
    return error;
}

void succession_abandon(struct trace_file *successor)
{
    struct stat status;

    if (trace_file_has_its_name(successor, &status))
        unlink(successor->path);
    trace_file_close(successor);
}

/* The kernel only grants this lease if nobody else has the file open. Breaking one sends a signal, which must
 * be one that does no harm. */
static bool is_ours_alone(int descriptor)
{
    if (fcntl(descriptor, F_SETSIG, SIGURG) || fcntl(descriptor, F_SETLEASE, F_WRLCK))
        return false;
    fcntl(descriptor, F_SETLEASE, F_UNLCK);
    return true;
}

/* The last close of a large file takes long, so it is made small first. If a reader still has it, it must
 * stay whole, and the last close is then the reader's. */
bool succession_discard_some(struct trace_file *predecessor)
{
    struct stat status;

    if (trace_file_is_open(predecessor, &status) && !status.st_nlink && status.st_size > DISCARDED_AT_ONCE &&
        is_ours_alone(predecessor->descriptor) &&
        ftruncate(predecessor->descriptor, status.st_size - DISCARDED_AT_ONCE) == 0)
        return true;
    trace_file_close(predecessor);
    return false;
}

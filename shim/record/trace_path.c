#include "record/trace_path.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gputrace/format.h"
#include "gputrace/in_use.h"
#include "record/peers.h"
#include "record/succession.h"

enum {
    /* O_NONBLOCK: a FIFO at the path must not hang the program. */
    OPEN_FLAGS = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    SUFFIX_ROOM = HOST_NAME_MAX + 64,
    MOST_SUFFIXES = 100000,
};

bool lock_file(int descriptor)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static bool has_locks(int descriptor)
{
    return fcntl(descriptor, F_OFD_GETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
}

/* Writes what the % sequence at `*pattern` stands for, and steps over it. An unknown one stands for itself.
 */
static void expand_sequence(const char **pattern, char *out, size_t room)
{
    const char *sequence = *pattern, *close = strchr(sequence, '}');
    char name[256] = "";

    *pattern += 2;
    if (sequence[1] == 'p') {
        snprintf(out, room, "%d", getpid());
    } else if (sequence[1] == 'h') {
        gethostname(name, sizeof name - 1);
        snprintf(out, room, "%s", name);
    } else if (sequence[1] == 'q' && sequence[2] == '{' && close) {
        snprintf(name, sizeof name, "%.*s", (int)(close - sequence - 3), sequence + 3);
        snprintf(out, room, "%s", secure_getenv(name) ?: "");
        *pattern = close + 1;
    } else {
        snprintf(out, room, "%%");
        *pattern -= sequence[1] != '%';
    }
}

int trace_path_expand(const char *pattern, const struct run *run, char path[PATH_MAX])
{
    char expanded[PATH_MAX] = "";
    size_t length = 0;

    while (*pattern && length < sizeof expanded - 2) {
        if (*pattern == '%')
            expand_sequence(&pattern, expanded + length, sizeof expanded - length);
        else
            expanded[length] = *pattern++;
        length += strlen(expanded + length);
    }
    bool absolute = expanded[0] == '/';
    int needed =
        snprintf(path, PATH_MAX, "%s%s%s", absolute ? "" : run->folder, absolute ? "" : "/", expanded);
    return needed < PATH_MAX - SUFFIX_ROOM ? 0 : -ENAMETOOLONG;
}

static bool still_named(int descriptor, const char *path, struct stat *status)
{
    struct stat named;

    return fstat(descriptor, status) == 0 && lstat(path, &named) == 0 && named.st_dev == status->st_dev &&
           named.st_ino == status->st_ino;
}

static uint64_t changed_at(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
}

static bool read_header(int descriptor, struct trace_header *header)
{
    return pread(descriptor, header, sizeof *header, 0) >= MAGIC_SIZE &&
           memcmp(header->magic, TRACE_MAGIC, MAGIC_SIZE) == 0;
}

/* A ring that is missing, or that no process maps any more and was last changed before the run. */
static bool ring_is_stale(const char *ring_path, const struct run *run, bool *exists)
{
    int ring = open(ring_path, OPEN_FLAGS);
    char magic[MAGIC_SIZE] = "";
    struct stat status;

    *exists = false;
    if (ring < 0)
        return true;
    bool stale = !file_is_locked(ring) && fstat(ring, &status) == 0 && changed_at(&status) < run->began;
    *exists = read(ring, magic, sizeof magic) == sizeof magic && memcmp(magic, RING_MAGIC, MAGIC_SIZE) == 0;
    close(ring);
    return stale || !*exists;
}

/* The lock is held until the name is gone, or a rival could remove the new trace that takes its place.
 * Without locks, a trace with no end may still be in use. */
static bool remove_if_stale(const char *path, const struct run *run)
{
    char ring_path[PATH_MAX + sizeof RING_SUFFIX];
    struct trace_header header = {0};
    struct stat status;
    bool has_ring, removed = false;
    int descriptor = open(path, OPEN_FLAGS);

    if (descriptor < 0)
        return errno == ENOENT;
    snprintf(ring_path, sizeof ring_path, "%s" RING_SUFFIX, path);
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && read_header(descriptor, &header) &&
        (header.end != END_OPEN || has_locks(descriptor)) && header.run != run->began &&
        (header.end_wall ?: changed_at(&status)) < run->began && ring_is_stale(ring_path, run, &has_ring) &&
        !is_trace_of_peer(descriptor) && lock_file(descriptor) && still_named(descriptor, path, &status)) {
        if (has_ring)
            unlink(ring_path);
        succession_remove_leftover(path);
        removed = unlink(path) == 0;
    }
    close(descriptor);
    return removed;
}

static void clear_siblings(const char *path, const struct run *run)
{
    _Alignas(struct dirent64) char entries[4096];
    char other[PATH_MAX + NAME_MAX + 1];
    const char *base = strrchr(path, '/') + 1;
    int folder_length = snprintf(other, sizeof other, "%.*s", (int)(base - path), path);
    int folder = open(other, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ssize_t size;

    if (folder < 0)
        return;
    while ((size = getdents64(folder, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            if (!is_sibling_name(entry->d_name, base))
                continue;
            snprintf(other + folder_length, NAME_MAX + 1, "%s", entry->d_name);
            remove_if_stale(other, run);
        }
    }
    close(folder);
}

/* While the first file stays, its siblings belong to a run that is not over. */
void trace_path_clear(const char *path, const struct run *run)
{
    struct stat status;

    if (remove_if_stale(path, run) || (lstat(path, &status) == 0 && status.st_size == 0))
        clear_siblings(path, run);
}

/* -EEXIST: someone else's trace. -ENOEXEC: something else. An empty file, as mktemp leaves it, is taken. */
static int take(const char *path)
{
    struct trace_header header;
    struct stat status;

    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode) ? -ENOEXEC : S_ISDIR(status.st_mode) ? -EISDIR : -ESPIPE;
    int descriptor = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    bool existed = descriptor < 0 && errno == EEXIST;
    if (existed)
        descriptor = open(path, OPEN_FLAGS);
    if (descriptor < 0 && existed && errno == ENOENT)
        return -EEXIST;
    if (descriptor < 0)
        return errno == EACCES && access(path, F_OK) == 0 ? -ENOEXEC : -errno;

    int result = descriptor;
    if (read_header(descriptor, &header) || (existed && !has_locks(descriptor)) || !lock_file(descriptor) ||
        !still_named(descriptor, path, &status))
        result = -EEXIST;
    else if (status.st_size || status.st_nlink != 1 || !S_ISREG(status.st_mode))
        result = read_header(descriptor, &header) ? -EEXIST : -ENOEXEC;
    else if (fchmod(descriptor, 0600) && status.st_uid != geteuid() && (status.st_mode & 077))
        result = -ENOEXEC;
    if (result < 0)
        close(descriptor);
    return result;
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

int trace_path_claim(char path[PATH_MAX], const struct run *run, bool *foreign)
{
    size_t length = strlen(path);
    int result = -EEXIST;

    if (path[length - 1] == '/') {
        char host[HOST_NAME_MAX + 1] = "";
        make_folders(path);
        gethostname(host, sizeof host - 1);
        length += (size_t)snprintf(path + length, SUFFIX_ROOM, "trace.%s", host);
    } else {
        trace_path_clear(path, run);
        result = take(path);
    }
    *foreign = result == -ENOEXEC;
    for (unsigned attempt = 0; (result == -EEXIST || result == -ENOEXEC) && attempt < MOST_SUFFIXES;
         attempt++) {
        snprintf(path + length, PATH_MAX - length, attempt ? ".p%d.%u" : ".p%d", getpid(), attempt);
        result = take(path);
    }
    return result;
}

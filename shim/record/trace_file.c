#include "record/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/side_stack.h"
#include "record/trace_path.h"

enum {
    HIGH_DESCRIPTOR = 1000,
};

/* Programs count on getting the lowest free numbers, above all 0 to 2 when they have closed those. */
static int move_high(int descriptor)
{
    struct rlimit limit = {.rlim_cur = HIGH_DESCRIPTOR};

    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t lowest = limit.rlim_cur > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR : limit.rlim_cur * 3 / 4;
    int high = fcntl(descriptor, F_DUPFD_CLOEXEC, (int)lowest);
    if (high < 0)
        high = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR / 2);
    if (high < 0)
        return descriptor;
    close(descriptor);
    return high;
}

static bool is_our_file(const struct trace_file *file, int descriptor, struct stat *status)
{
    return fstat(descriptor, status) == 0 && status->st_dev == file->device && status->st_ino == file->inode;
}

bool trace_file_is_open(const struct trace_file *file, struct stat *status)
{
    return is_our_file(file, file->descriptor, status);
}

bool trace_file_has_its_name(const struct trace_file *file, struct stat *status)
{
    return lstat(file->path, status) == 0 && status->st_dev == file->device && status->st_ino == file->inode;
}

/* Checked before every write: the program may have closed our descriptor and reused its number. */
static int check_descriptor(struct trace_file *file, struct stat *status)
{
    if (!is_our_file(file, file->descriptor, status)) {
        file->descriptor = -1;
        int descriptor = open(file->path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (descriptor < 0)
            return errno == ENOENT ? -ESTALE : -errno;
        if (!is_our_file(file, descriptor, status)) {
            close(descriptor);
            return -ESTALE;
        }
        lock_file(descriptor);
        file->descriptor = move_high(descriptor);
    }
    /* A write of ours that failed half way leaves it longer than `length`. */
    bool intact = (uint64_t)status->st_size == file->header.length ||
                  (file->header.loss_error && (uint64_t)status->st_size > file->header.length);
    return intact && status->st_nlink ? 0 : -ESTALE;
}

static int write_at(struct trace_file *file, const void *data, size_t size, uint64_t offset)
{
    struct stat status;
    int error = check_descriptor(file, &status);

    for (size_t done = 0; !error && done < size;) {
        ssize_t written =
            pwrite(file->descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
        if (written > 0)
            done += (size_t)written;
        else if (written < 0 && errno == EBADF && !is_our_file(file, file->descriptor, &status))
            error = done ? -EBADF : check_descriptor(file, &status);
        else if (written == 0 || errno != EINTR)
            error = written ? -errno : -EIO;
    }
    absorb_write_signal(-error);
    return error;
}

int trace_file_read(struct trace_file *file, void *data, size_t size, uint64_t offset)
{
    struct stat status;
    int error = check_descriptor(file, &status);

    for (size_t done = 0; !error && done < size;) {
        ssize_t got = pread(file->descriptor, (char *)data + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            error = got ? -errno : -EIO;
    }
    return error;
}

int trace_file_rewrite(struct trace_file *file, struct chunk_header *chunk, uint64_t offset)
{
    size_t size = sizeof *chunk + chunk->stored_size;

    chunk->checksum = chunk_checksum(chunk, size, file->header.token, offset);
    return write_at(file, chunk, size, offset);
}

int trace_file_write_header(struct trace_file *file)
{
    struct trace_header header = file->header;

    header.length = header.length ?: sizeof header;
    header.checksum = header_checksum(&header);
    int error = write_at(file, &header, sizeof header, 0);
    if (!error)
        file->header = header;
    return error;
}

int trace_file_adopt(struct trace_file *file, int descriptor)
{
    struct stat status;

    file->descriptor = move_high(descriptor);
    if (fstat(file->descriptor, &status))
        return -errno;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

int trace_file_begin(struct trace_file *file, int descriptor, uint64_t run)
{
    const uint64_t unique[] = {clock_read(CLOCK_REALTIME), (uint64_t)getpid(), (uintptr_t)file};
    int error = trace_file_adopt(file, descriptor);

    if (error)
        return error;
    file->header = (struct trace_header){
        .version = TRACE_VERSION, .run = run, .token = XXH3_64bits(unique, sizeof unique)};
    memcpy(file->header.magic, TRACE_MAGIC, MAGIC_SIZE);
    return trace_file_write_header(file);
}

int trace_file_append(struct trace_file *file, struct chunk_header *chunk)
{
    size_t size = sizeof *chunk + chunk->stored_size;

    if (file->max_size && file->header.length + size > file->max_size)
        return -EOVERFLOW;
    chunk->checksum = chunk_checksum(chunk, size, file->header.token, file->header.length);
    /* In this order the note is true wherever the process is stopped. */
    if (file->note && chunk->type == CHUNK_EVENTS) {
        __atomic_store_n(&file->note->events_offset, file->header.length, __ATOMIC_RELEASE);
        __atomic_store_n(&file->note->events_position,
                         __atomic_load_n(&file->ring_header->tail, __ATOMIC_RELAXED), __ATOMIC_RELEASE);
    }
    int error = write_at(file, chunk, size, file->header.length);
    if (error)
        return error;
    file->header.length += size;
    if (file->note)
        __atomic_store_n(&file->note->length, file->header.length, __ATOMIC_RELEASE);
    return 0;
}

void remove_if_begins_with(const char *path, const char magic[MAGIC_SIZE])
{
    char start[MAGIC_SIZE];
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (descriptor < 0)
        return;
    ssize_t size = pread(descriptor, start, sizeof start, 0);
    if (size == 0 || (size == sizeof start && memcmp(start, magic, MAGIC_SIZE) == 0))
        unlink(path);
    close(descriptor);
}

static void begin_note(struct trace_file *file, void *ring, size_t ring_size)
{
    file->ring_header = ring;
    file->note = (struct ring_note *)((char *)ring + ring_size);
    *file->note = (struct ring_note){.writer = identify_process(getpid()),
                                     .opened_at = clock_read(CLOCK_MONOTONIC),
                                     .length = file->header.length};
}

int trace_file_map_ring(struct trace_file *file, size_t size, void **memory)
{
    size_t whole = size + sizeof(struct ring_note);

    snprintf(file->ring_path, sizeof file->ring_path, "%s" RING_SUFFIX, file->path);
    /* We hold the trace's name, so a ring at this one was left by a process whose trace is gone. */
    remove_if_begins_with(file->ring_path, RING_MAGIC);
    int descriptor = open(file->ring_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        file->ring_path[0] = '\0';
        return -errno;
    }
    descriptor = move_high(descriptor);
    lock_file(descriptor);
    /* Without blocks reserved, a full disk would turn a store into SIGBUS. */
    int error = posix_fallocate(descriptor, 0, (off_t)whole);
    absorb_write_signal(error);
    if (!error) {
        *memory = mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
        error = *memory == MAP_FAILED ? errno : 0;
    }
    close(descriptor);
    if (error) {
        trace_file_remove_ring(file);
        return -error;
    }
    madvise(*memory, whole, MADV_DONTFORK);
    begin_note(file, *memory, size);
    return 0;
}

void trace_file_remove_ring(struct trace_file *file)
{
    struct stat status;

    /* If the trace's name has passed to another process, so has the ring's. */
    bool taken_over =
        lstat(file->path, &status) == 0 && (status.st_dev != file->device || status.st_ino != file->inode);
    if (file->ring_path[0] && !taken_over)
        unlink(file->ring_path);
    file->ring_path[0] = '\0';
}

void trace_file_close(struct trace_file *file)
{
    struct stat status;

    if (is_our_file(file, file->descriptor, &status))
        close(file->descriptor);
    file->descriptor = -1;
    file->note = NULL;
}

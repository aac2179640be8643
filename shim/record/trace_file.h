/* The files of one process: its trace, only ever appended to, and the ring beside it. Call these on the side
 * stack. */
#ifndef SHIM_TRACE_FILE_H
#define SHIM_TRACE_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "gputrace/format.h"
#include "record/ring_note.h"

struct trace_file {
    int descriptor;
    dev_t device;
    ino_t inode;
    uint64_t max_size;
    struct trace_header header;
    char path[PATH_MAX];
    char ring_path[PATH_MAX + sizeof RING_SUFFIX]; /* empty when there is no such file */
    /* In the ring file's mapping, or NULL without one. */
    const struct ring_header *ring_header;
    struct ring_note *note;
};

/* Those with a result return 0, or a negative errno. That is -ESTALE if someone else removed or changed the
 * trace, and -EOVERFLOW at the size cap. */

/* Takes over `descriptor`, an empty file at file->path, and writes a header. `run` is when the run began. */
int trace_file_begin(struct trace_file *file, int descriptor, uint64_t run);

/* Takes over `descriptor`, an empty file at file->path, and leaves file->header as it is. */
int trace_file_adopt(struct trace_file *file, int descriptor);

/* Reads `size` bytes of the trace from `offset`. */
int trace_file_read(struct trace_file *file, void *data, size_t size, uint64_t offset);

/* Sets the checksum of `chunk`, and writes it over one of the same size at `offset`. No reader may have the
 * file yet. */
int trace_file_rewrite(struct trace_file *file, struct chunk_header *chunk, uint64_t offset);

/* These return whether the descriptor, and the path, still lead to the file, and fill in `status`. */
bool trace_file_is_open(const struct trace_file *file, struct stat *status);
bool trace_file_has_its_name(const struct trace_file *file, struct stat *status);

/* Removes the file at `path` if it is empty or begins with `magic`. */
void remove_if_begins_with(const char *path, const char magic[MAGIC_SIZE]);

/* Sets the checksum of `chunk`, and appends it with the payload that follows it in memory. */
int trace_file_append(struct trace_file *file, struct chunk_header *chunk);

/* Writes file->header, with its checksum, to the start of the trace. */
int trace_file_write_header(struct trace_file *file);

/* Maps a new ring file at `*memory`, with `size` bytes for the ring and the note after them. */
int trace_file_map_ring(struct trace_file *file, size_t size, void **memory);

/* Removes the ring's file, unless its name has passed to another process. The mapping stays. */
void trace_file_remove_ring(struct trace_file *file);

/* Closes the trace without writing to it. A forked child's copy of the descriptor would make the parent look
 * alive for ever. */
void trace_file_close(struct trace_file *file);

#endif

/* The files of one process: its trace, only ever appended to, and the ring beside it. Call these aside. */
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

/* All give a negative errno on failure; -ESTALE when someone else removed or changed the trace, and
 * -EOVERFLOW at the size cap. */

/* Takes over `descriptor`, an empty file at file->path. */
int trace_file_begin(struct trace_file *file, int descriptor, uint64_t run);
int trace_file_append(struct trace_file *file, struct chunk_header *chunk);
int trace_file_write_header(struct trace_file *file);
/* Maps a new ring file with `size` bytes for the ring, and the note after them. */
int trace_file_map_ring(struct trace_file *file, size_t size, void **memory);
void trace_file_remove_ring(struct trace_file *file);
/* For a forked child, whose copy of the descriptor would make the parent look alive for ever. */
void trace_file_close(struct trace_file *file);

#endif

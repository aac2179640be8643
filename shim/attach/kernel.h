/* The probes in the kernel. Everything hangs on file descriptors, so it goes when this process does. */
#ifndef ATTACH_KERNEL_H
#define ATTACH_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "attach/records.h"

struct kernel;

typedef void record_handler(const struct probe_record *record);

/* Loads the probes for process `pid`, not yet recording, with `handler` for their records. Returns NULL after
 * one line on stderr if it cannot. */
struct kernel *kernel_open(pid_t pid, size_t buffer_bytes, record_handler *handler);

/* Takes the probes out, and frees `kernel`. */
void kernel_close(struct kernel *kernel);

/* Puts an entry and a return probe at each of `count` offsets of an open file. Their records carry the
 * matching cookie. Returns 0, or a negative errno. */
int kernel_probe(struct kernel *kernel, int file, const uint64_t *offsets, const uint64_t *cookies,
                 unsigned count);

/* Starts or stops the making of records. */
void kernel_set_recording(struct kernel *kernel, bool recording);

/* Has the probes copy Python's frames from now on. */
void kernel_follow_python(struct kernel *kernel, struct python_plan plan);

/* Returns how many records the buffer had no room for. */
uint64_t kernel_lost(const struct kernel *kernel);

/* Returns a descriptor that is readable when the buffer is filling up. */
int kernel_descriptor(const struct kernel *kernel);

/* Hands a batch of records to the handler. Returns false if that was the last of them. */
bool kernel_read(struct kernel *kernel);

#endif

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

/* Loads the probes, not yet recording. NULL after one line on stderr. */
struct kernel *kernel_open(pid_t pid, size_t buffer_bytes, record_handler *handler);
void kernel_close(struct kernel *kernel);

/* Puts an entry and a return probe at each offset of an open file. Negative errno on failure. */
int kernel_probe(struct kernel *kernel, int file, const uint64_t *offsets, const uint64_t *cookies,
                 unsigned count);

void kernel_set_recording(struct kernel *kernel, bool recording);
uint64_t kernel_lost(const struct kernel *kernel);

/* Readable when the buffer is filling up. */
int kernel_descriptor(const struct kernel *kernel);
/* Hands a batch of records to the handler. False if that was the last of them. */
bool kernel_read(struct kernel *kernel);

#endif

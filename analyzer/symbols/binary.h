/* One executable or library, read with libdw. */
#ifndef ANALYZER_BINARY_H
#define ANALYZER_BINARY_H

#include "read/job.h"

struct binary;

/* NULL, after a warning, if no file is the one that ran: a wrong name is worse than none. */
struct binary *binary_open(struct job *job, const struct place *module, const char *sysroot);
void binary_close(struct binary *binary);

/* Appends at least one struct packed_symbol. */
void binary_resolve(struct binary *binary, uint64_t offset, GArray *symbols);

#endif

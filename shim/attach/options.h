/* The command line of gputrace attach. */
#ifndef ATTACH_OPTIONS_H
#define ATTACH_OPTIONS_H

#include <stdint.h>
#include <sys/types.h>

struct options {
    pid_t pid;
    const char *output;   /* with the target's pid in place of %p */
    uint64_t duration_ns; /* 0: until stopped */
    uint64_t buffer_bytes;
};

/* Fills `options` from `argv`, which begins after the command's name. Returns 0, or an exit status after one
 * line on stderr. */
int options_read(struct options *options, char **argv);

#endif

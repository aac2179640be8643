/* What a process keeps after the last slot of its ring file, so that gputrace run can finish its trace if it
 * ends without a word. The analyzer does not read it. */
#ifndef SHIM_RING_NOTE_H
#define SHIM_RING_NOTE_H

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pid alone is not enough: other hosts and sandboxes of the same run have the same numbers. */
struct process_identity {
    uint64_t pid, pid_namespace;
    char host[HOST_NAME_MAX + 8];
};

struct ring_note {
    struct process_identity writer;
    uint64_t opened_at; /* CLOCK_MONOTONIC */
    uint64_t length;    /* of the trace's whole chunks; 0 while a fold replaces it, when all are whole */
    /* Where the newest chunk of events begins in the trace and in the ring. While the ring's tail is still
     * there, those events are in both. */
    uint64_t events_offset, events_position;
};

/* Returns the identity of the process that has `pid` in the caller's own namespace. */
static inline struct process_identity identify_process(pid_t pid)
{
    struct process_identity identity = {.pid = (uint64_t)pid};
    struct stat status;

    if (stat("/proc/self/ns/pid", &status) == 0)
        identity.pid_namespace = status.st_ino;
    gethostname(identity.host, HOST_NAME_MAX + 1);
    return identity;
}

#endif

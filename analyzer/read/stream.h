/* All of a job's events in one order: each process's own, and between processes by time. */
#ifndef ANALYZER_STREAM_H
#define ANALYZER_STREAM_H

#include "read/job.h"

struct stream {
    struct waiting *heap;
    size_t size;
    struct reader *reader;
};

struct batch {
    struct process *process;
    const struct event *events;
    size_t count;
};

/* Starts the selected processes from their beginnings. */
void stream_start(struct stream *stream, struct job *job);
/* The same, but each source goes on from where it stopped. */
void stream_resume(struct stream *stream, struct job *job);
/* The batch is good until the next call. */
bool stream_next(struct stream *stream, struct batch *batch);
/* Sets how many bytes of the selected traces have been read, and how many they have. */
void stream_measure(const struct job *job, uint64_t *read, uint64_t *whole);
/* Call it before the sources are rewound, refreshed or freed. */
void stream_finish(struct stream *stream);

#endif

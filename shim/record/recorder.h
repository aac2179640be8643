/* One process's recording. It starts at the first GPU call, and anew in a forked child. */
#ifndef SHIM_RECORDER_H
#define SHIM_RECORDER_H

#include <errno.h>
#include <pthread.h>

#include "record/fold.h"
#include "record/intern.h"
#include "record/ring.h"
#include "record/thread.h"
#include "record/trace_file.h"

enum {
    RING_SLOTS = 16384,
    /* Much of what compression costs is the same for a chunk of any size, so they are as large as can be. */
    STRETCH_SLOTS = CHUNK_MAX_EVENTS,
};

/* The ids that the trace has given out. */
struct id_tables {
    pthread_mutex_t lock;
    struct intern_table by_content;
    uint32_t last_stack, last_place, last_text, last_pool, last_kind, last_call;
    uint32_t last_thread; /* changed atomically, without the lock */
};

/* Where events go when they leave the ring. */
struct trace_output {
    pthread_mutex_t lock;
    struct encoder *encoder;
    struct trace_file file;
    struct folding folding;
};

/* Locks are only taken on the side stack, and never held across a call to the driver. A part's lock comes
 * first, then `parts_lock` or the ids' lock, and the output's last. */
struct recorder {
    struct ring ring;
    bool stopped; /* nothing more can be kept; events are only counted */
    bool direct;  /* the ring has no file, so each event is appended at once */
    pid_t pid;

    /* The steady path reads only the fields above, so these begin another cache line. */
    _Alignas(64) struct id_tables ids;
    struct trace_output output;
    pthread_mutex_t parts_lock; /* held while a part starts; see part.h */
};

/* This lies on a page that the kernel zeroes in a forked child, however it was forked. */
struct process_state {
    struct recorder *recorder;
    pthread_mutex_t start_lock;
    pthread_mutex_t inject_lock;
    bool failed;
};

extern struct process_state *process_state __attribute__((visibility("hidden")));

/* Returns this process's recorder, or NULL before its first GPU call. */
static inline struct recorder *recorder_if_started(void)
{
    return __atomic_load_n(&__atomic_load_n(&process_state, __ATOMIC_ACQUIRE)->recorder, __ATOMIC_ACQUIRE);
}

/* lifecycle.c */

/* Is recorder_get() for a thread that is not registered yet. */
struct recorder *recorder_join(void);

/* Marks an ordinary `end` with its exit `status` in the trace. END_OPEN takes that back after a failed exec.
 */
void recorder_end(enum process_end end, int status);
/* Has `handler` called when exit() begins, while the libraries are still loaded. There is one, set at load.
 */
void recorder_on_exit(void (*handler)(void));
/* Returns whether the recorder has heard that exit() has begun. */
bool recorder_heard_exit(void);
/* Returns whether it would have heard. The child of a threaded parent cannot register a handler safely. */
bool recorder_listens_for_exit(void);

/* Prints `text` for the user, and keeps it for the report. `blind` says that allocations may have gone
 * unseen. */
void recorder_notice(bool blind, const char *text);

/* Returns the recorder, or NULL if nothing can be recorded. It starts the recording and registers the thread
 * if need be. */
static inline struct recorder *recorder_get(void)
{
    struct recorder *recorder = recorder_if_started();

    return __builtin_expect(recorder && recorder == this_thread.recorder, 1) ? recorder : recorder_join();
}

/* drain.c */

/* Moves the events before position `until` from the ring to the trace, and waits for their writers. Runs on
 * the side stack. */
void recorder_drain(struct recorder *recorder, uint64_t until);

/* Appends `chunk` to the trace. Returns false if it could not, and the recording has then stopped. Runs on
 * the side stack, with the output's lock held. */
bool recorder_append(struct recorder *recorder, struct chunk_header *chunk);

/* Writes the trace's header, with the present count of lost events. Runs on the side stack, with the output's
 * lock held. */
void recorder_save_header(struct recorder *recorder);

/* Drains the ring until it has room for `position`, which it may have already. */
void recorder_make_room(struct recorder *recorder, uint64_t position);

/* Packs the ring after the event at `position` has completed a stretch, or must be appended at once. */
void recorder_after_commit(struct recorder *recorder, uint64_t position);

/* write.c */

/* Stores `event` in the ring as the calling thread's. Unless the ring must be packed, it takes no lock, no
 * malloc and no system call. */
void recorder_write(struct recorder *recorder, const struct event *event);

#endif

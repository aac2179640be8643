/* One process's recording. It starts at the first GPU call, and anew in a forked child. */
#ifndef SHIM_RECORDER_H
#define SHIM_RECORDER_H

#include <errno.h>
#include <pthread.h>

#include "record/intern.h"
#include "record/ring.h"
#include "record/thread.h"
#include "record/trace_file.h"

enum {
    RING_SLOTS = 16384,
    STRETCH_SLOTS = 4096,
    MOST_DEVICES = 256,
};

struct stack_cache;

struct recorder {
    struct ring ring;
    bool stopped; /* nothing more can be kept; events are only counted */
    bool direct;  /* the ring has no file, so each event is appended at once */
    bool told_of_bypass;
    pid_t pid;
    uint32_t thread_count;
    struct stack_cache *stack_cache;
    struct module_table *modules;
    struct managed_cache *managed_cache;

    /* Both locks are only taken aside, in this order, and never across a call to the driver. */
    _Alignas(64) pthread_mutex_t tables_lock;
    struct intern_table interned;
    pthread_mutex_t file_lock;
    struct encoder *encoder;
    struct trace_file file;
};

/* On a page that the kernel zeroes in a forked child, however it was forked. */
struct process_state {
    struct recorder *recorder;
    pthread_mutex_t start_lock;
    pthread_mutex_t inject_lock;
    bool failed;
};

extern struct process_state *process_state __attribute__((visibility("hidden")));

static inline struct recorder *recorder_if_started(void)
{
    return __atomic_load_n(&__atomic_load_n(&process_state, __ATOMIC_ACQUIRE)->recorder, __ATOMIC_ACQUIRE);
}

/* lifecycle.c */

struct recorder *recorder_join(void);
/* Marks an ordinary end; END_OPEN takes that back after a failed exec. */
void recorder_end(enum process_end end, int status);
/* Has `handler` called when exit() begins, while the libraries are still loaded. There is one, set at load.
 */
void recorder_on_exit(void (*handler)(void));
/* Returns whether exit() has begun to take the process down. */
bool process_is_exiting(void);
/* Tells the user and the report. `blind` says that allocations may have gone unseen. */
void recorder_notice(bool blind, const char *text);

/* Starts the recording and registers the thread if need be. NULL if nothing can be recorded. */
static inline struct recorder *recorder_get(void)
{
    struct recorder *recorder = recorder_if_started();

    return __builtin_expect(recorder && recorder == this_thread.recorder, 1) ? recorder : recorder_join();
}

/* drain.c; these three run aside, the last two with the file lock held. */

void recorder_drain(struct recorder *recorder, uint64_t until);
bool recorder_append(struct recorder *recorder, struct chunk_header *chunk);
void recorder_save_header(struct recorder *recorder);

void recorder_make_room(struct recorder *recorder, uint64_t position);
void recorder_after_commit(struct recorder *recorder, uint64_t position);

/* The steady path: no lock, no malloc, no system call. */
static inline __attribute__((always_inline)) void recorder_write(struct recorder *recorder,
                                                                 struct event *event)
{
    const struct ring *ring = &recorder->ring;
    uint64_t position;

    if (__builtin_expect(__atomic_load_n(&recorder->stopped, __ATOMIC_RELAXED), 0)) {
        __atomic_add_fetch(&ring->header->lost_events, 1, __ATOMIC_RELAXED);
        return;
    }
    event->thread = this_thread.id;
    this_thread.last_event_time = event->time;
    this_thread.writing++;
    do {
        position = ring_reserve(ring);
        if (__builtin_expect(!ring_has_room(ring, position), 0))
            recorder_make_room(recorder, position);
    } while (!ring_commit(ring, position, event));
    /* Sequentially consistent with recorder_end(): either it sees our position or we see `direct`. */
    if (__builtin_expect(
            (position + 1) % STRETCH_SLOTS == 0 || __atomic_load_n(&recorder->direct, __ATOMIC_SEQ_CST), 0))
        recorder_after_commit(recorder, position);
    this_thread.writing--;
}

#endif

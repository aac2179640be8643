/* Everything that the traces define, merged across processes. In events that leave read/, thread, heap,
 * kind, call, stack and text are indexes into these tables, and time is nanoseconds since the run began. */
#ifndef ANALYZER_JOB_H
#define ANALYZER_JOB_H

#include <glib.h>

#include "gputrace/format.h"

/* Only the analyzer makes these, so they count down from where the format's own will not reach. */
enum {
    OPERATION_PROCESS_END = 255,
};

/* What an allocator's log says of its own state. These are the only true totals in a piece of a log. */
struct reported_totals {
    const char *allocator;     /* NULL if nothing was reported */
    const char *limit_setting; /* the variable that sets limit_buffers */
    uint64_t locked_bytes, limit_bytes, buffers, limit_buffers;
};

/* What a source of events cannot show. A trace of a whole process shows everything. */
enum omission {
    OMITS_OLDER_BLOCKS = 1 << 0, /* blocks may be freed that were made before the first event */
    OMITS_CALLERS = 1 << 1,      /* its stacks only name the allocator's own functions */
    OMITS_TIMES = 1 << 2,        /* it has no durations, and times only to keep the order */
    OMITS_OUTCOME = 1 << 3,      /* it shows neither failed calls nor how the program ended */
    OMITS_BEGINNING = 1 << 4,    /* its events at time 0 stand for blocks that were made nobody knows when */
    OMITS_END = 1 << 5,          /* it stops where the program chose, often in the handler of an error */
    OMITS_DURATIONS = 1 << 6,    /* it does not say how long a call took */
};

/* The stretch of a process's events that was folded to bound its trace. All zeros if there is none. */
struct folded_part {
    uint64_t keep;  /* the size that was asked for */
    uint64_t until; /* the time of its last event */
    uint64_t events;
};

struct process {
    uint32_t id;
    uint32_t pid;
    unsigned flags;
    const char *host, *folder, *trace_path;
    GPtrArray *argv;
    enum process_end end;
    int exit_status;
    uint64_t began_wall; /* of the recording */
    uint64_t start_time, end_time;
    uint64_t from, to; /* only the blocks made in this window count */
    uint64_t cut_time; /* its later events are not read */
    uint64_t lost_events;
    char *gap;              /* why its events stop early, or NULL */
    bool blind;             /* some of its calls could not be wrapped */
    bool has_unknown_kinds; /* some of its events were left out, since this release cannot judge them */
    unsigned omissions;
    const char *source_noun; /* for what is not a trace, such as "an ArrayFire log"; else NULL */
    const char *sole_pool;   /* if set, every block of its drivers is a slab of this pool */
    GHashTable *settings;    /* the variables that change how libraries allocate; NULL if none is set */
    struct reported_totals reported;
    struct folded_part folded;
};

struct thread {
    uint32_t id;
    uint32_t tid;
    struct process *process;
    const char *name;
    bool named_by_runtime;
    bool stands_in; /* it only works while another thread waits for it; the analysis sets this */
};

enum {
    MOST_OTHER_LABELS = 3,
};

struct device {
    uint32_t id;
    const char *api, *label, *host, *name, *uuid;
    const char *other_labels[MOST_OTHER_LABELS + 1]; /* of the same card under other APIs, and then NULL */
    unsigned number;
    uint64_t capacity; /* 0: not known */
    uint64_t budget;   /* the most that its driver offered a process at the start; 0: not known */
};

/* What a handle names, as its trace describes it. */
struct kind {
    const char *name, *api, *noun, *free_function;
    unsigned parent; /* the kind that a view's parent has */
    uint64_t traits;
};

struct call {
    const char *name;
    const char *view_noun; /* for the views that it makes; empty if the kind's noun serves */
};

/* An allocator: a device's driver, or a pool. */
struct heap {
    const char *pool; /* its name, or NULL for a driver */
    uint16_t device;  /* 0: not known; a pool's blocks are then on the devices of their slabs */
};

/* A module, or a Python or Java function. */
struct place {
    enum language language;
    const char *path;
    const char *function; /* NULL for a module */
    const char *build_id; /* in hex, or empty */
    uint64_t size, modified;
    bool is_program;
    bool is_library; /* its source says that it is not the user's own, and names no module to show that */
    GHashTable *packed_symbols; /* offset to a GArray of struct packed_symbol */
};

/* Code that a person ran in a notebook. Its frames name a file that does not exist. */
struct cell {
    unsigned number, last_run; /* the execution counts of its first run and of its latest */
    unsigned runs;
    GString *text; /* may not be valid UTF-8 */
};

struct packed_symbol {
    const char *function, *file, *path;
    unsigned line;
};

struct frame {
    struct place *place; /* NULL: `offset` is a bare address */
    uint64_t offset;
};

struct stack {
    uint32_t id;
    bool cut;
    bool is_joined; /* it is a worker's, with the frames of the thread that waits for it as its outer ones */
    uint32_t count;
    struct frame frames[];
};

struct job {
    GPtrArray *sources, *processes;
    GPtrArray *threads, *devices, *stacks, *texts; /* index 0 of each means "not known" */
    struct kind kinds[UINT8_MAX + 1];
    unsigned kind_count;
    GArray *calls, *heaps;
    GPtrArray *warnings;
    unsigned open_traces; /* that hold a descriptor */
    uint64_t began_wall;
    uint64_t only_run; /* if set, other runs' traces are left out */
    uint32_t only_pid; /* if set, the other processes are not read */
    char *error;
    GStringChunk *strings;
    GHashTable *cells;      /* by the file that their frames name */
    GHashTable *cell_files; /* that IPython gave to each cell's first run, by the hash in their names */
    GHashTable *tokens;     /* of the traces opened */
    GHashTable *places, *stack_index, *device_index, *call_index, *heap_index;
};

/* Returns a job with no process. */
struct job *job_new(void);
/* Frees the job with its sources and all that they defined. */
void job_free(struct job *job);

/* The same warning is kept once. */
void job_warn(struct job *job, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Sets job->error and returns false. */
bool job_fail(struct job *job, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Valid UTF-8 that lives as long as the job; equal texts get the same pointer. */
const char *job_string(struct job *job, const char *bytes, size_t size);
/* For paths, which must stay as they are to be opened. */
const char *job_bytes(struct job *job, const char *bytes, size_t size);

/* Returns a new process, of which only the path of its trace is known yet. */
struct process *job_add_process(struct job *job, const char *trace_path);
/* Returns a new thread of `process`, with no name. */
struct thread *job_add_thread(struct job *job, struct process *process, uint32_t tid);
/* Sets the thread's name, which must live as long as the job. */
void job_name_thread(struct thread *thread, const char *name);
/* These return the one that the job has already, if it has. `identity` tells the devices of a host apart. */
struct device *job_add_device(struct job *job, const struct device *device, const char *identity);
struct place *job_add_place(struct job *job, const struct place *place);
struct stack *job_add_stack(struct job *job, const struct frame *frames, size_t count, bool cut);
/* IPython gives each run of a cell a file name of its own. Returns the name of the first run for those, and
 * any other `file` as it is. It must live as long as the job. */
const char *job_python_file(struct job *job, const char *file);
/* These three return an id, which is the same for the same content, or 0 if the job has no room for another.
 * A kind's parent is 0 if it is the kind itself. The texts must live as long as the job. */
unsigned job_add_kind(struct job *job, struct kind kind);
unsigned job_add_call(struct job *job, const char *name, const char *view_noun);
unsigned job_add_heap(struct job *job, const char *pool, uint16_t device);

/* Whether `name` is one of the device's labels or its UUID, in either case. */
bool device_goes_by(const struct device *device, const char *name);

/* Whether the kind has one of `traits`. */
static inline bool kind_has(const struct job *job, unsigned kind, uint64_t traits)
{
    return job->kinds[kind].traits & traits;
}

/* Returns the call that an event's `call` names. */
static inline const struct call *job_call(const struct job *job, unsigned id)
{
    return &g_array_index(job->calls, struct call, id);
}

/* Returns the heap that an event's `heap` names. */
static inline const struct heap *job_heap(const struct job *job, unsigned id)
{
    return &g_array_index(job->heaps, struct heap, id);
}

/* The id of the device that the event names, or 0. */
static inline uint16_t event_device(const struct job *job, const struct event *event)
{
    return job_heap(job, event->heap)->device;
}

/* Whether the process is one that the user asked about. One that could not be read may be any. */
static inline bool process_is_selected(const struct job *job, const struct process *process)
{
    return (!job->only_pid || !process->pid || process->pid == job->only_pid) &&
           process->start_time <= process->cut_time;
}

/* Whether some process has real times, and not only an order of events. */
bool job_has_times(const struct job *job);

/* Whether a block made at `time` lies between --from and --to. */
static inline bool process_window_holds(const struct process *process, uint64_t time)
{
    return time >= process->from && time <= process->to;
}

/* Whether a block with this time is older than the process's events, which only say that it was there. */
static inline bool process_inherits(const struct process *process, uint64_t time)
{
    return !time && (process->omissions & OMITS_BEGINNING);
}

/* Whether `time` lies in the part of the process's events that was folded, where most of them are missing. */
static inline bool process_is_coarse_at(const struct process *process, uint64_t time)
{
    return process->folded.keep && time <= process->folded.until;
}

/* Whether the program went on after the last event that is read. */
static inline bool process_outlives_events(const struct process *process)
{
    return process->end == END_RUNNING || process->end == END_DETACHED || process->end == END_CUT;
}

/* Whether it exited, with any status, or became another program. */
static inline bool process_ended_ordinarily(const struct process *process)
{
    return process->end == END_EXITED || process->end == END_EXEC;
}

/* Whether it exited with the status 0. */
static inline bool process_exited_cleanly(const struct process *process)
{
    return process->end == END_EXITED && !process->exit_status;
}

/* Whether a process that did not end ordinarily may have aborted or crashed. Any other signal came from
 * outside, but the signal is not always known. */
bool process_may_have_crashed(const struct process *process);

/* Returns the thread that an event's `thread` names. */
static inline struct thread *job_thread(const struct job *job, uint32_t id)
{
    return job->threads->pdata[id];
}

/* Returns the device with this id, which must exist. */
static inline struct device *job_device(const struct job *job, uint32_t id)
{
    return job->devices->pdata[id];
}

/* Returns the stack that an event's `stack` names. */
static inline struct stack *job_stack(const struct job *job, uint32_t id)
{
    return job->stacks->pdata[id];
}

/* The place for `index` in a table that grows as needed; a new one holds NULL. */
static inline gpointer *table_entry(GPtrArray *table, uint32_t index)
{
    if (index >= table->len)
        g_ptr_array_set_size(table, (gint)index + 1);
    return &table->pdata[index];
}

/* Declares `item` and loops over a GPtrArray, or by address over a GArray. */
#define FOR_EACH(type, item, array)                                                                          \
    for (guint item##_at = 0, item##_go = 1; item##_go && item##_at < (array)->len; item##_at++)             \
        for (type *item = (item##_go = 0, (array)->pdata[item##_at]); !item##_go; item##_go = 1)
#define FOR_EACH_VALUE(type, item, array)                                                                    \
    for (type *item = (type *)(void *)(array)->data;                                                         \
         item && item < (type *)(void *)(array)->data + (array)->len; item++)

/* For sorting, largest first. */
#define DESCENDING(left, right) (((left) < (right)) - ((left) > (right)))

#endif

/* PyTorch's memory snapshots. One holds the allocator's segments and blocks at the moment when it was taken,
 * and the latest part of their history. It becomes the events of one process: a segment is a block of the
 * driver, and a tensor is a block of the pool "PyTorch". */
#ifndef ANALYZER_SNAPSHOT_H
#define ANALYZER_SNAPSHOT_H

#include "read/pickle.h"
#include "read/source.h"

/* Our export has this key. Its sizes are the blocks' own, where PyTorch writes those that were asked for. */
#define SNAPSHOT_EXPORT_KEY "gputrace_version"

enum snapshot_action {
    ACTION_UNKNOWN,
    ACTION_ALLOC,
    ACTION_FREE_REQUESTED,
    ACTION_FREE_COMPLETED, /* every stream is done with the block, so its room can be used again */
    ACTION_SEGMENT_ALLOC,
    ACTION_SEGMENT_FREE,
    ACTION_SEGMENT_MAP, /* an expandable segment grows */
    ACTION_SEGMENT_UNMAP,
    ACTION_OOM,
    ACTION_SNAPSHOT,
    ACTION_COUNT,
};

/* What a snapshot calls each action. */
extern const char *const snapshot_action_names[ACTION_COUNT];

/* The parts of a training loop whose beginnings are its steps. */
enum snapshot_step {
    STEP_NONE,
    STEP_BACKWARD,
    STEP_OPTIMIZER,
    STEP_COUNT,
};

/* An entry of the history. A segment or a block that is there at the end is given as the entry that makes it.
 */
struct snapshot_entry {
    uint64_t address; /* for ACTION_OOM, one more than the bytes that the driver called free, or 0 */
    uint64_t size;
    uint64_t microseconds; /* on the wall clock; 0 if they are not known */
    uint32_t stack;
    uint8_t action;
    uint8_t step;       /* that begins with it */
    bool is_size_exact; /* otherwise it is the size that was asked for */
};

/* The arrays hold struct snapshot_entry. */
struct snapshot_device {
    GArray *segments, *blocks, *history;
    /* snapshot_complete_history() sets these. */
    guint older;    /* how many of the history's entries make what was there before it */
    bool has_holes; /* it lacks the making or the freeing of some tensor, and so does not lead to `blocks` */
};

/* The beginning or the end of a record_function() block, such as an optimizer's step. */
struct snapshot_range {
    uint64_t microseconds;
    uint32_t text;
    bool begins;
};

struct snapshot {
    GArray *devices; /* struct snapshot_device, by their ordinals */
    GArray *ranges;
    const char *settings; /* PYTORCH_CUDA_ALLOC_CONF, or NULL */
};

/* snapshot.c. Adds the snapshot in a pickle's bytes to the job. Returns false, with job->error set, if they
 * are refused. */
bool snapshot_import(struct job *job, const char *path, const uint8_t *bytes, size_t size);

/* snapshot_stacks.c */

struct snapshot_stacks;

/* Returns what turns the pickle's lists of frames into stacks of the job. */
struct snapshot_stacks *snapshot_stacks_new(struct job *job, const struct pickle *pickle);
void snapshot_stacks_free(struct snapshot_stacks *stacks);
/* Returns the stack for a list of frames, which may be NULL. */
uint32_t snapshot_stack(struct snapshot_stacks *stacks, const struct value *frames);
/* Returns a stack of one frame, which is no function but has these words. They must live as long as the job.
 */
uint32_t snapshot_remark(struct job *job, const char *words);
/* Finds the steps in a device's history. An entry from the autograd thread also gains the frames of the
 * backward() call that it works for. */
void snapshot_stacks_find_steps(struct snapshot_stacks *stacks, GArray *history);

/* snapshot_history.c. Makes the device's history whole: it gains entries, with no time, that make what is
 * older than its beginning, and each tensor gets the size of its block. Returns false if its mappings lie in
 * too many pieces. */
bool snapshot_complete_history(struct snapshot_device *device);

/* snapshot_events.c. Adds a process that has the snapshot's events. Returns false, with job->error set, if it
 * is refused. */
bool snapshot_add_process(struct job *job, const char *path, struct snapshot *snapshot);

#endif

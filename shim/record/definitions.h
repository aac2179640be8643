/* Records that events refer to by id. Each goes straight to the trace before its id is first used, so it is
 * as safe from a kill as the events are. Call these on the side stack. An id of 0 means "not known". */
#ifndef SHIM_DEFINITIONS_H
#define SHIM_DEFINITIONS_H

#include <sys/stat.h>

#include "record/recorder.h"
#include "record/vocabulary.h"

enum {
    DEVICE_UUID_SIZE = 16,
    MOST_DEVICES = 256,
};

/* An offset in a module, a line in a Python or Java function, or with place 0 a bare address. */
struct frame {
    uint64_t offset;
    uint32_t place;
};

struct device_description {
    const char *api;
    unsigned ordinal;
    uint64_t capacity;
    uint64_t budget; /* what the driver offered the process at first; 0 if it does not tell */
    bool has_uuid;
    unsigned char uuid[DEVICE_UUID_SIZE];
    char name[128], platform[128];
};

struct module_description {
    const char *path;
    const void *build_id;
    size_t build_id_size;
    bool is_program;
};

/* Describes the traced process. `flags` are PROCESS_ flags, and `started` is on the monotonic clock. */
void define_process(struct recorder *recorder, pid_t pid, unsigned flags, uint64_t started);

/* Gives the thread `tid` its `id` and name. With id 0 it renames the newest thread that has this tid.
 * `from_runtime` says that the name is Python's or Java's. */
void define_thread(struct recorder *recorder, uint32_t id, pid_t tid, const char *name, bool from_runtime);
/* Describes the device that events will name as heap `id`. */
void define_device(struct recorder *recorder, unsigned id, const struct device_description *device);
/* Leaves a warning for the report. `blind` says that allocations may have gone unseen. */
void define_notice(struct recorder *recorder, bool blind, const char *text);
/* Says that the traced process had the environment variable `name` set to `value`. */
void define_setting(struct recorder *recorder, const char *name, const char *value);
/* Says that the code of `file` is the notebook cell `text`, which first ran as `number` and now as `run`. */
void define_cell(struct recorder *recorder, const char *file, unsigned number, unsigned run,
                 const char *text);

/* The rest return an id, which is the same for the same content, or 0 if there is no memory. */

/* Describes a loaded file. */
uint32_t define_module(struct recorder *recorder, const struct module_description *module);
/* Describes a Python or Java function, which is a place as a module is. */
uint32_t define_function(struct recorder *recorder, enum language language, const char *name,
                         const char *file);

/* Describes a stack of `count` frames, innermost first. `cut` says that the outermost ones are missing. */
uint32_t define_stack(struct recorder *recorder, const struct frame *frames, size_t count, bool cut);

/* Returns the id of the stack that has the frames of stack `inner`, and outside them those of stack `outer`.
 */
uint32_t define_joined_stack(struct recorder *recorder, uint32_t inner, uint32_t outer);

/* Describes a kind of handle. `parent` is the id of the kind's parent, or 0. */
uint32_t define_kind(struct recorder *recorder, const struct kind *kind, uint32_t parent);

/* Describes the function `name`. `view_noun` names the views that it makes, and may be empty. */
uint32_t define_call(struct recorder *recorder, const char *name, const char *view_noun);
/* Keeps the name of a mark or a range. */
uint32_t define_text(struct recorder *recorder, const char *text);

/* Describes a pool. With `device` 0, each block is on the device of the memory that it lies in. The id can be
 * too large for an event, which the caller must check. */
uint32_t define_heap(struct recorder *recorder, const char *name, unsigned device);

#endif

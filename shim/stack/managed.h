/* Stacks with Python and Java frames among the native ones. */
#ifndef SHIM_MANAGED_H
#define SHIM_MANAGED_H

#include "record/definitions.h"
#include "stack/unwind.h"

struct interpreter;

/* What the calling thread has beside its native stack. */
struct managed_stack {
    const struct interpreter *interpreter; /* NULL without Python frames */
    const struct frame *java_frames;
    size_t java_count;
    bool java_cut;
};

/* Walks the native stack at `frame` aside, and passes it to managed_define_stack(). */
typedef uint32_t managed_capture_function(struct recorder *recorder, uintptr_t frame,
                                          const struct managed_stack *managed);

/* Bits for the runtimes that may have frames in this native stack; 0 in a C program. Runs aside. */
unsigned managed_runtimes_in(struct recorder *recorder, const struct walk *walk);

/* The id of the whole stack, given that of its native part and its bits. Never runs aside. */
uint32_t managed_capture(struct recorder *recorder, uint32_t native, unsigned runtimes, uintptr_t frame,
                         managed_capture_function *capture);

/* Interleaves the frames; 0 if there turn out to be no managed ones. Runs aside. */
uint32_t managed_define_stack(struct recorder *recorder, const struct walk *walk, const struct frame *frames,
                              const struct managed_stack *managed);

/* Runs aside. */
void managed_forget_unloaded(void);

#endif

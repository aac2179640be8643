/* From a wrapper's frame to the id of its caller's stack. */
#ifndef SHIM_STACK_H
#define SHIM_STACK_H

#include "record/recorder.h"

/* What a quick search has found of a stack. */
struct stack_guess {
    uint32_t id;     /* if it is all that there is to know, or else 0 */
    uint32_t native; /* for stack_complete() */
};

/* Looks the stack up among the remembered ones, which takes far less than a tick of the trace's clock.
 * `frame` is an entry point's frame address: its caller's frame pointer, then its return address. */
struct stack_guess stack_search(struct recorder *recorder, void *const *frame);

/* Returns the id of a stack whose `guess` has none, or 0. It can take many microseconds. */
uint32_t stack_complete(struct recorder *recorder, void *const *frame, struct stack_guess guess);

/* Returns the id of the stack, or 0. */
static inline uint32_t stack_capture(struct recorder *recorder, void *const *frame)
{
    struct stack_guess guess = stack_search(recorder, frame);

    return __builtin_expect(guess.id != 0, 1) ? guess.id : stack_complete(recorder, frame, guess);
}

/* Stops the use of remembered stacks, whose addresses cannot be trusted while a library is being unloaded.
 * Call it before a dlclose. */
void stack_before_unload(void);

/* Forgets what lay in the unloaded libraries, and lets remembered stacks be used again. Call it after the
 * dlclose. */
void stack_after_unload(void);

#endif

#include "stack/go.h"

#include "loaded/symbols.h"

enum {
    NOTE_GO_BUILD_ID = 4,
    WORD = sizeof(uintptr_t),
    /* The frame of runtime.asmcgocall holds the goroutine, and beside it how much of its stack is in use.
     * Where among these words they lie depends on Go's version. */
    CALL_FRAME_WORDS = 8,
#ifdef __x86_64__
    DEPTH_FROM_GOROUTINE = -WORD,
#else
    DEPTH_FROM_GOROUTINE = WORD,
#endif
    /* Every goroutine's stack ends at a multiple of this. */
    STACK_ALIGNMENT = 2048,
};

/* The beginning of Go's runtime.g. */
struct goroutine {
    uintptr_t stack_low, stack_high;
    uintptr_t guards[2], panic, defer, thread, saved_stack, saved_instruction;
    uintptr_t itself;
};

/* A reproducible build has no Go build id, and a library may hide the runtime's symbols. */
bool go_is_in(const struct loaded_object *object)
{
    return object_find(object, "_cgo_topofstack", NULL) || object_note(object, "Go\0", NOTE_GO_BUILD_ID).size;
}

/* Returns the innermost frame record of a goroutine whose stack pointer is `stack`, or 0. */
static uintptr_t first_record(const struct registers *registers, uintptr_t stack)
{
#ifdef __x86_64__
    uintptr_t pointer;

    /* The frame pointer lies a little above, by a distance that depends on Go's version. If a call back into
     * Go has moved the stack, it still points into the old one, and only its low bits hold. */
    return registers_peek(registers, REGISTER_FRAME, &pointer) ? stack + (pointer - stack) % STACK_ALIGNMENT
                                                               : 0;
#else
    (void)registers;
    return stack - WORD;
#endif
}

static bool step_through(struct registers *registers, uintptr_t slot, struct code_range *rest)
{
    struct goroutine goroutine;
    uintptr_t address, depth;

    if (!peek(&address, slot, WORD) || !peek(&goroutine, address, sizeof goroutine) ||
        goroutine.itself != address || !peek(&depth, slot + DEPTH_FROM_GOROUTINE, WORD) ||
        depth > goroutine.stack_high - goroutine.stack_low)
        return false;
    uintptr_t record = first_record(registers, goroutine.stack_high - depth);
    if (record < goroutine.stack_low || record >= goroutine.stack_high)
        return false;
    *rest = (struct code_range){record, goroutine.stack_high - record};
    /* The cache takes the same way, so it serves every goroutine, wherever its stack is now. */
    return registers_expect(registers, slot + DEPTH_FROM_GOROUTINE) &&
           registers_move_origin(registers, slot, 0) &&
           registers_move_origin(registers, address + offsetof(struct goroutine, stack_high), -rest->size) &&
           registers_leave_record(registers, record);
}

bool go_step_to_goroutine(struct registers *registers, struct code_range *rest)
{
    uintptr_t stack;

    if (!registers_peek(registers, REGISTER_STACK, &stack))
        return false;
    for (uintptr_t word = 0; word < CALL_FRAME_WORDS && !rest->size; word++)
        if (step_through(registers, stack + word * WORD, rest))
            return true;
    return false;
}

/* Where C has called back into Go, the chain leaves for frames that Go's scheduler may have overwritten. */
bool go_step_on_goroutine(struct registers *registers, struct code_range rest)
{
    if (registers_step_by_frame_pointer(registers, rest))
        return true;
#ifdef __aarch64__
    uintptr_t pointer;

    /* An older Go does not mend the chain when it moves a stack. The same call may have a whole one next
     * time. */
    if (registers_peek(registers, REGISTER_FRAME, &pointer) && pointer) {
        registers->walk->lost_go = true;
        registers->walk->repeatable = false;
    }
#endif
    return false;
}

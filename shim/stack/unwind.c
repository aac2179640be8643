#include "stack/unwind.h"

#include "loaded/symbols.h"
#include "record/thread.h"
#include "stack/registers.h"

#ifdef __x86_64__
/* Go moves to the thread's stack for a cgo call, but leaves the frame pointer on the goroutine's. That stack
 * stands still until the call returns. */
#define GO_KEEPS_FRAME_POINTER true
#else
#define GO_KEEPS_FRAME_POINTER false
#endif

static const struct running_object *home_of(struct walk *walk, uintptr_t address)
{
    for (size_t i = 0; i < walk->object_count; i++)
        if (range_holds(walk->objects[i].range, address))
            return &walk->objects[i];
    return object_running(address, &walk->objects[walk->object_count]) ? &walk->objects[walk->object_count++]
                                                                       : NULL;
}

/* A reproducible build has no Go build id, and a library may hide the runtime's symbols. */
static bool holds_go(const struct loaded_object *object)
{
    enum {
        NOTE_GO_BUILD_ID = 4
    };

    return object_find(object, "_cgo_topofstack", NULL) || object_note(object, "Go\0", NOTE_GO_BUILD_ID).size;
}

/* Moves from the frame at `address` to its caller's, and returns whether there is one. */
static bool step(struct registers *registers, const struct running_object *home, uintptr_t address)
{
    struct walk *walk = registers->walk;
    struct frame_rules rules;

    if (registers_step_out_of_signal(registers))
        return true;
    /* Past generated code a walk could only guess, and a guess can split a site. */
    if (!home)
        return false;
    if (cfi_rules_at(home->unwind_index, address, &rules)) {
        walk->whole = rules.registers[rules.return_register].kind == RULE_UNDEFINED &&
                      walk->frame >= this_thread.stack_low && walk->frame < this_thread.stack_high;
        return registers_step(registers, &rules);
    }
    bool is_go = holds_go(&home->object);
    walk->lost_go = is_go && !GO_KEEPS_FRAME_POINTER;
    return !walk->lost_go && registers_step_by_frame_pointer(registers, is_go);
}

void unwind(struct walk *walk, uintptr_t frame, size_t depth)
{
    struct registers registers;
    bool more = true;

    walk->frame = frame;
    walk->count = walk->check_count = walk->object_count = 0;
    walk->cut = walk->whole = walk->lost_go = false;
    walk->repeatable = true;
    registers_start(&registers, walk);
    for (size_t steps = 0; more && steps < depth + WALK_SHIM_FRAMES; steps++) {
        uintptr_t address = registers.instruction - !registers.interrupted;
        bool is_kept = !is_shim_address(address);

        walk->cut = is_kept && walk->count == depth;
        if (walk->cut)
            return;
        const struct running_object *home = home_of(walk, address);
        more = step(&registers, home, address);
        if (is_kept) {
            const struct value *stack = &registers.values[REGISTER_STACK];
            walk->addresses[walk->count] = address;
            walk->homes[walk->count] = home;
            walk->ends[walk->count++] = more && stack->state == VALUE_KNOWN ? stack->word : 0;
        }
    }
}

bool walk_runs_through(const struct walk *walk, const char *name)
{
    for (size_t i = 0; i < walk->object_count; i++)
        if (object_find(&walk->objects[i].object, name, NULL))
            return true;
    return false;
}

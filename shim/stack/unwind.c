#include "stack/unwind.h"

#include <execinfo.h>

#include "link/elf_symbol.h"
#include "link/loader.h"
#include "record/thread.h"

enum {
    /* More than the shim's own frames, here and in a nested wrapper. */
    SHIM_FRAMES = 32,
};

/* False once the stack is deep enough. */
static bool add_address(struct walk *walk, uintptr_t return_address, size_t depth)
{
    if (is_shim_address(return_address))
        return true;
    walk->cut = walk->count == depth;
    if (!walk->cut)
        walk->addresses[walk->count++] = return_address - 1;
    return !walk->cut;
}

/* The compiler's unwinder, which libc loads on first use. It is slow, and tells nothing that could be cached.
 */
static void unwind_with_libc(void *argument)
{
    struct walk *walk = argument;
    void *addresses[STACK_MAX_FRAMES + SHIM_FRAMES], *caller = ((void **)walk->frame)[1];
    size_t depth = walk->count;
    int count = backtrace(addresses, (int)depth + SHIM_FRAMES), first = 0;

    walk->count = 0;
    walk->repeatable = false;
    while (first < count && addresses[first] != caller)
        first++;
    add_address(walk, (uintptr_t)caller, depth);
    for (int i = first + 1; i < count && add_address(walk, (uintptr_t)addresses[i], depth); i++)
        continue;
}

static void unwind_slowly(struct walk *walk, size_t depth)
{
    walk->count = depth;
    keeping_dlerror(unwind_with_libc, walk);
}

#ifdef __x86_64__

#include "stack/tamed_unwinder.h"

struct registers {
    unw_word_t instruction, stack, base;
};

void unwind_prepare(void)
{
    libunwind_load();
}

void unwind_forget_code(void)
{
    const struct libunwind *library = libunwind_if_loaded();

    if (library)
        library->flush(library->space, 0, 0);
}

/* libunwind follows a pointer in an unwind expression without checking it, so a register whose value we do
 * not know, or withhold, must still point at something readable. */
static char zeros[1 << 14];
#define UNKNOWN_REGISTER ((unw_word_t)&zeros[sizeof zeros / 2])

static bool start_at(const struct libunwind *library, unw_cursor_t *cursor, unw_context_t *context,
                     struct registers at)
{
    *context = (unw_context_t){0};
    for (int number = REG_R8; number <= REG_RCX; number++)
        context->uc_mcontext.gregs[number] = (greg_t)UNKNOWN_REGISTER;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)at.instruction;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)at.stack;
    context->uc_mcontext.gregs[REG_RBP] = (greg_t)at.base;
    return library->init(cursor, context) == 0;
}

/* Whether a step from these registers alone finds the caller's frame at `expected`. */
static bool suffices(const struct libunwind *library, struct registers at, unw_word_t expected)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t found;

    return start_at(library, &cursor, &context, at) && library->step(&cursor) > 0 &&
           library->get_register(&cursor, UNW_X86_64_RSP, &found) == 0 && found == expected;
}

static void add_check(struct walk *walk, uintptr_t address, bool relative)
{
    if (address < walk->frame || address + sizeof(uint64_t) > this_thread.stack_high ||
        address - walk->frame >= CHECK_END || walk->check_count == WALK_MAX_CHECKS) {
        walk->repeatable = false;
        return;
    }
    struct check *check = &walk->checks[walk->check_count++];
    *check =
        (struct check){.offset = (uint32_t)(address - walk->frame), .link = relative ? CHECK_RELATIVE : 0};
    check->value = check_read(check->offset, check->link, walk->frame);
}

static uintptr_t saved_at(const struct libunwind *library, unw_cursor_t *cursor, int number)
{
    unw_save_loc_t location;

    return library->get_location(cursor, number, &location) == 0 && location.type == UNW_SLT_MEMORY
               ? location.u.addr
               : 0;
}

/* Adds the words on which the step from `at` to `next` depended. Most frames have a fixed size. One that uses
 * the frame pointer may not (alloca), and one that realigns the stack keeps its caller's frame in a local. */
static void check_step(const struct libunwind *library, struct walk *walk, struct registers at,
                       struct registers next, uintptr_t base_saved_at)
{
    enum {
        REALIGNED_WORDS = 8
    };

    if (at.base + 2 * sizeof at.base == next.stack) {
        add_check(walk, base_saved_at, true);
    } else if (!suffices(library, (struct registers){at.instruction, at.stack, UNKNOWN_REGISTER},
                         next.stack)) {
        walk->repeatable &= at.base >= at.stack && at.base < next.stack && suffices(library, at, next.stack);
        add_check(walk, base_saved_at, true);
        for (uintptr_t word = at.base - REALIGNED_WORDS * sizeof word; walk->repeatable && word < at.base;
             word += sizeof word)
            if (word >= at.stack && *(const unw_word_t *)word == next.stack)
                add_check(walk, word, true);
    }
    add_check(walk, next.stack - sizeof next.stack, false);
}

static __attribute__((noinline)) void unwind_with(const struct libunwind *library, struct walk *walk,
                                                  size_t depth)
{
    const unw_word_t *frame = (const unw_word_t *)walk->frame;
    struct registers at = {frame[1], (unw_word_t)&frame[2], frame[0]}, next;
    uintptr_t base_saved_at = walk->frame;
    struct loaded_object object;
    unw_context_t context;
    unw_cursor_t cursor;

    if (walk->repeatable)
        add_check(walk, (uintptr_t)&frame[1], false);
    bool more = start_at(library, &cursor, &context, at);
    for (size_t steps = 0; add_address(walk, at.instruction, depth) && more && steps < depth + SHIM_FRAMES;
         steps++) {
        /* Past generated code the unwinder only guesses, and a guess can crash or split a site. */
        if (!object_containing((const void *)at.instruction, &object))
            break;
        if (library->step(&cursor) <= 0 ||
            library->get_register(&cursor, UNW_X86_64_RIP, &next.instruction) ||
            library->get_register(&cursor, UNW_X86_64_RSP, &next.stack) || !next.instruction)
            break;
        if (library->get_register(&cursor, UNW_X86_64_RBP, &next.base))
            next.base = 0;
        /* A signal frame keeps the interrupted address elsewhere, and it is no return address. */
        if (saved_at(library, &cursor, UNW_X86_64_RIP) != next.stack - sizeof next.stack) {
            walk->repeatable = false;
            next.instruction++;
        }
        if (walk->repeatable)
            check_step(library, walk, at, next, base_saved_at);
        uintptr_t saved = saved_at(library, &cursor, UNW_X86_64_RBP);
        if (saved != (uintptr_t)&context.uc_mcontext.gregs[REG_RBP])
            base_saved_at = saved;
        at = next;
    }
}

void unwind(struct walk *walk, size_t depth)
{
    const struct libunwind *library = libunwind_if_loaded();

    walk->count = walk->check_count = 0;
    walk->cut = false;
    if (!library) {
        unwind_slowly(walk, depth);
        return;
    }
    this_thread.unwinding_top = (uintptr_t)__builtin_frame_address(0);
    this_thread.unwinding_from = walk->frame;
    unwind_with(library, walk, depth);
    this_thread.unwinding_from = 0;
}

#else

void unwind_prepare(void)
{
}

void unwind_forget_code(void)
{
}

void unwind(struct walk *walk, size_t depth)
{
    unwind_slowly(walk, depth);
}

#endif

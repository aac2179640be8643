/* libdw reads the call frame information. Its answer for each address is kept as a step of three sums, since
 * working it out at every call would be too slow to keep up with the target. */
#include "attach/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include "record/settings.h"

enum {
    DWARF_FRAME_POINTER = 6,
    DWARF_STACK_POINTER = 7,
};

enum base {
    BASE_UNKNOWN,
    BASE_STACK_POINTER,
    BASE_FRAME_POINTER,
    BASE_FRAME_ADDRESS,
    BASE_COUNT,
};

/* base + offset, or the word at that address. Realigned stacks and signal frames also fit this form. */
struct rule {
    enum base base;
    bool loads;
    uint64_t offset;
};

struct step {
    struct rule frame_address, return_address, frame_pointer;
    bool is_outermost, is_signal_frame;
};

struct walk {
    const struct probe_record *record;
    const struct diversion *diversions;
    uint64_t values[BASE_COUNT]; /* 0: not known */
};

static struct rule from_register(uint64_t number, uint64_t offset)
{
    return (struct rule){.base = number == DWARF_STACK_POINTER   ? BASE_STACK_POINTER
                                 : number == DWARF_FRAME_POINTER ? BASE_FRAME_POINTER
                                                                 : BASE_UNKNOWN,
                         .offset = offset};
}

/* A register's expression says where the register was saved, and the frame address's is the value itself. */
static struct rule simplify(const Dwarf_Op *operations, size_t count, bool is_location)
{
    struct rule rule = {0};

    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        if (operation->atom == DW_OP_call_frame_cfa)
            rule = (struct rule){.base = BASE_FRAME_ADDRESS};
        else if (operation->atom == DW_OP_bregx)
            rule = from_register(operation->number, operation->number2);
        else if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31)
            rule = from_register(operation->atom - DW_OP_breg0, operation->number);
        else if (operation->atom == DW_OP_plus_uconst && !rule.loads)
            rule.offset += operation->number;
        else if (operation->atom == DW_OP_deref && !rule.loads && !is_location)
            rule.loads = true;
        else if (operation->atom == DW_OP_stack_value)
            is_location = false;
        else
            return (struct rule){0};
    }
    rule.loads |= is_location;
    return rule;
}

static void read_step(Dwarf_Frame *frame, struct step *step)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &step->is_signal_frame);

    if (dwarf_frame_cfa(frame, &operations, &count) == 0)
        step->frame_address = simplify(operations, count, false);
    if (dwarf_frame_register(frame, return_register, room, &operations, &count) == 0) {
        step->return_address = simplify(operations, count, true);
        step->is_outermost = !count && operations;
    }
    if (dwarf_frame_register(frame, DWARF_FRAME_POINTER, room, &operations, &count) == 0)
        step->frame_pointer =
            count ? simplify(operations, count, true) : from_register(DWARF_FRAME_POINTER, 0);
}

static const struct step *step_at(struct module *module, uint64_t offset)
{
    Dwarf_Frame *frame;

    if (!module->steps) {
        module->steps = g_hash_table_new(NULL, NULL);
        module->frame_tables = module->elf ? dwarf_getcfi_elf(module->elf) : NULL;
    }
    struct step *step = g_hash_table_lookup(module->steps, (gpointer)offset);
    if (step)
        return step;
    step = g_new0(struct step, 1);
    if (module->frame_tables && dwarf_cfi_addrframe(module->frame_tables, offset, &frame) == 0) {
        read_step(frame, step);
        free(frame);
    }
    g_hash_table_insert(module->steps, (gpointer)offset, step);
    return step;
}

/* 0 beyond the copy. */
static uint64_t word_at(const struct walk *walk, uint64_t address)
{
    uint64_t offset = address - walk->record->stack_pointer, word = 0;

    for (const struct diversion *diversion = walk->diversions; diversion; diversion = diversion->outer)
        if (diversion->place == address)
            return diversion->return_address;
    if (offset < walk->record->stack_bytes && walk->record->stack_bytes - offset >= sizeof word)
        memcpy(&word, walk->record->stack + offset, sizeof word);
    return word;
}

static uint64_t evaluate(const struct walk *walk, struct rule rule)
{
    uint64_t base = walk->values[rule.base];

    return !base ? 0 : rule.loads ? word_at(walk, base + rule.offset) : base + rule.offset;
}

/* Moves to the caller's frame. Returns the address at which that goes on, or 0. */
static uint64_t take_step(struct walk *walk, const struct step *step)
{
    uint64_t frame_address = walk->values[BASE_FRAME_ADDRESS] = evaluate(walk, step->frame_address);
    uint64_t return_address = evaluate(walk, step->return_address);

    walk->values[BASE_FRAME_POINTER] = evaluate(walk, step->frame_pointer);
    walk->values[BASE_STACK_POINTER] = frame_address;
    return return_address;
}

static uint32_t module_id(struct module *module)
{
    struct module_description description = {.path = module->path, .is_program = module->is_program};

    if (module->id)
        return module->id;
    ssize_t size = module->elf ? dwelf_elf_gnu_build_id(module->elf, &description.build_id) : 0;
    description.build_id_size = size > 0 ? (size_t)size : 0;
    return module->id = define_module(recorder_get(), &description);
}

void unwind_record(struct target *target, const struct probe_record *record, struct diversion *own,
                   struct unwound *stack)
{
    struct walk walk = {record,
                        own->outer,
                        {[BASE_STACK_POINTER] = record->stack_pointer + sizeof(uint64_t),
                         [BASE_FRAME_POINTER] = record->frame_pointer}};
    bool interrupted = false;

    own->return_address = word_at(&walk, record->stack_pointer);
    own->place = record->stack_pointer;
    stack->count = 0;
    stack->cut = true;
    for (uint64_t next = own->return_address; next && stack->count < settings()->depth;) {
        /* The call, not what follows it, which may be another line or another function. */
        uint64_t address = interrupted ? next : next - 1;
        const struct mapping *mapping = target_mapping_at(target, address);
        stack->addresses[stack->count] = address;
        stack->ends[stack->count] = 0;
        if (!mapping) {
            stack->frames[stack->count++] = (struct frame){.offset = address};
            return;
        }
        stack->frames[stack->count++] = (struct frame){address - mapping->bias, module_id(mapping->module)};
        const struct step *step = step_at(mapping->module, address - mapping->bias);
        stack->cut = !step->is_outermost;
        interrupted = step->is_signal_frame;
        next = take_step(&walk, step);
        stack->ends[stack->count - 1] = walk.values[BASE_FRAME_ADDRESS];
    }
}

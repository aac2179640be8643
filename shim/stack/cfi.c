#include "stack/cfi.h"

#include <stddef.h>

/* How an address is stored: a format in the low bits, and what it counts from in the high ones. */
enum {
    FORMAT_MASK = 0x0f,
    FORMAT_WORD = 0x00,
    FORMAT_LEB128 = 0x01,
    FORMAT_2_BYTES = 0x02,
    FORMAT_4_BYTES = 0x03,
    FORMAT_SIGNED = 0x08,
    ORIGIN_MASK = 0x70,
    ORIGIN_ITSELF = 0x10,
    ORIGIN_INDEX = 0x30,
    ENCODING_OMITTED = 0xff,
};

/* DWARF's DW_CFA_ instructions. The last three carry an operand in their low six bits. */
enum {
    CFA_NOP,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    OPERAND_MASK = 0x3f,
};

enum {
    MOST_REMEMBERED = 8,
};

static uint64_t read_leb128(struct cfi_reader *reader, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;

    do {
        byte = cfi_byte(reader);
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

uint64_t cfi_unsigned(struct cfi_reader *reader)
{
    return read_leb128(reader, false);
}

int64_t cfi_signed(struct cfi_reader *reader)
{
    return (int64_t)read_leb128(reader, true);
}

uint64_t cfi_fixed(struct cfi_reader *reader, unsigned size, bool is_signed)
{
    uint64_t value = 0;
    uint8_t byte = 0;

    for (unsigned i = 0; i < size; i++) {
        byte = cfi_byte(reader);
        value |= (uint64_t)byte << 8 * i;
    }
    return is_signed && size < 8 && (byte & 0x80) ? value | UINT64_MAX << 8 * size : value;
}

/* Returns a reader from `address` to the end of `memory`, which is empty if the address lies outside. */
static struct cfi_reader reader_in(struct code_range memory, uintptr_t address)
{
    if (!range_holds(memory, address))
        return (struct cfi_reader){0};
    return (struct cfi_reader){(const uint8_t *)address, (const uint8_t *)(memory.start + memory.size)};
}

/* Returns a reader for the next `size` bytes, or for as many as there are, and moves past them. */
static struct cfi_reader take(struct cfi_reader *reader, uint64_t size)
{
    const uint8_t *start = reader->at;

    reader->at = size < (uint64_t)(reader->end - start) ? start + size : reader->end;
    return (struct cfi_reader){start, reader->at};
}

static uintptr_t read_address(struct cfi_reader *reader, unsigned encoding)
{
    uintptr_t origin = (encoding & ORIGIN_MASK) == ORIGIN_ITSELF ? (uintptr_t)reader->at : 0;
    bool is_signed = encoding & FORMAT_SIGNED;

    switch (encoding & FORMAT_MASK & ~FORMAT_SIGNED) {
    case FORMAT_LEB128:
        return origin + read_leb128(reader, is_signed);
    case FORMAT_2_BYTES:
        return origin + cfi_fixed(reader, 2, is_signed);
    case FORMAT_4_BYTES:
        return origin + cfi_fixed(reader, 4, is_signed);
    default:
        return origin + cfi_fixed(reader, 8, is_signed);
    }
}

/* Returns the content of the next entry, and moves past it. */
static struct cfi_reader read_entry(struct cfi_reader *reader)
{
    uint64_t length = cfi_fixed(reader, 4, false);

    if (length == UINT32_MAX)
        length = cfi_fixed(reader, 8, false);
    return take(reader, length);
}

/* A function's entry (FDE), with what it takes from the entry that it shares with others (CIE). */
struct description {
    uintptr_t start, size;
    struct cfi_reader common, own; /* instructions */
    uint64_t code_unit;
    int64_t data_unit;
    unsigned return_register, address_encoding;
    bool has_augmentation, is_signal_frame;
};

static bool read_augmentation(const char *letters, struct cfi_reader data, struct description *description)
{
    for (; *letters; letters++) {
        if (*letters == 'R') {
            description->address_encoding = cfi_byte(&data);
        } else if (*letters == 'P') {
            unsigned encoding = cfi_byte(&data);
            read_address(&data, encoding);
        } else if (*letters == 'L') {
            cfi_byte(&data);
        } else if (*letters == 'S') {
            description->is_signal_frame = true;
        } else if (*letters != 'B' && *letters != 'G') {
            return false;
        }
    }
    return true;
}

static bool read_common(struct cfi_reader from, struct description *description)
{
    struct cfi_reader entry = read_entry(&from);

    if (cfi_fixed(&entry, 4, false))
        return false;
    unsigned version = cfi_byte(&entry);
    const char *letters = (const char *)entry.at;
    while (cfi_byte(&entry))
        continue;
    if (entry.at == entry.end)
        return false;
    /* Version 4 adds the sizes of an address and of a segment. */
    take(&entry, version >= 4 ? 2 : 0);
    description->code_unit = cfi_unsigned(&entry);
    description->data_unit = cfi_signed(&entry);
    description->return_register = version == 1 ? cfi_byte(&entry) : (unsigned)cfi_unsigned(&entry);
    description->has_augmentation = *letters == 'z';
    struct cfi_reader data = take(&entry, description->has_augmentation ? cfi_unsigned(&entry) : 0);
    description->common = entry;
    if (description->return_register >= REGISTER_COUNT)
        return false;
    return description->has_augmentation ? read_augmentation(letters + 1, data, description) : !*letters;
}

/* Returns whether `entry` is that of the function that holds `address`. */
static bool describes(const struct cfi_tables *tables, struct cfi_reader entry, uintptr_t address,
                      struct description *description)
{
    uintptr_t link = (uintptr_t)entry.at;
    uint64_t distance = cfi_fixed(&entry, 4, false);

    *description = (struct description){.address_encoding = FORMAT_WORD};
    if (!distance || !read_common(reader_in(tables->entries, link - distance), description))
        return false;
    description->start = read_address(&entry, description->address_encoding);
    description->size = read_address(&entry, description->address_encoding & FORMAT_MASK);
    take(&entry, description->has_augmentation ? cfi_unsigned(&entry) : 0);
    description->own = entry;
    return address - description->start < description->size;
}

/* A linker leaves out the sorted table if it cannot make sense of some entry. */
static bool search_entries(const struct cfi_tables *tables, uintptr_t first, uintptr_t address,
                           struct description *description)
{
    struct cfi_reader rest = reader_in(tables->entries, first);

    for (struct cfi_reader entry = read_entry(&rest); entry.at < entry.end; entry = read_entry(&rest))
        if (describes(tables, entry, address, description))
            return true;
    return false;
}

struct index_header {
    uintptr_t first_entry; /* 0 if the header is not understood */
    unsigned count_encoding, row_encoding;
};

static struct index_header read_index_header(struct cfi_reader *index)
{
    unsigned version = cfi_byte(index), entries_encoding = cfi_byte(index);
    struct index_header header = {0};

    header.count_encoding = cfi_byte(index);
    header.row_encoding = cfi_byte(index);
    if (version == 1 && (entries_encoding & ORIGIN_MASK) == ORIGIN_ITSELF)
        header.first_entry = read_address(index, entries_encoding);
    return header;
}

struct cfi_tables cfi_tables_of(const struct running_object *running)
{
    uintptr_t start = (uintptr_t)running->unwind_index;

    if (!start)
        return (struct cfi_tables){0};
    struct code_range segment = object_segment_holding(&running->object, start);
    struct cfi_reader index = reader_in(segment, start), rest = index;
    uintptr_t first_entry = read_index_header(&rest).first_entry;
    if (!range_holds(segment, first_entry))
        segment = object_segment_holding(&running->object, first_entry);
    return (struct cfi_tables){index, segment};
}

static bool find_description(const struct cfi_tables *tables, uintptr_t address,
                             struct description *description)
{
    struct cfi_reader index = tables->index;
    struct index_header header = read_index_header(&index);
    uintptr_t origin = (uintptr_t)tables->index.at;

    if (header.count_encoding == ENCODING_OMITTED ||
        header.row_encoding != (ORIGIN_INDEX | FORMAT_SIGNED | FORMAT_4_BYTES))
        return search_entries(tables, header.first_entry, address, description);
    size_t low = 0, high = read_address(&index, header.count_encoding);
    const struct __attribute__((packed)) {
        int32_t start, entry;
    } *rows = (const void *)index.at;
    if (high > (size_t)(index.end - index.at) / sizeof *rows)
        return false;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (origin + rows[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return false;
    struct cfi_reader from = reader_in(tables->entries, origin + rows[low - 1].entry);
    return describes(tables, read_entry(&from), address, description);
}

/* Runs a description's instructions, which build the rules up address by address. */
struct machine {
    const struct description *description;
    struct cfi_reader code;
    uintptr_t location;
    struct frame_rules *rules;
    struct frame_rules initial, remembered[MOST_REMEMBERED];
    unsigned remembered_count;
};

/* Vector registers are saved too, but never lead to a caller. */
static void set_rule(struct machine *machine, uint64_t number, struct rule rule)
{
    if (number < REGISTER_COUNT)
        machine->rules->registers[number] = rule;
}

static void restore_rule(struct machine *machine, uint64_t number)
{
    if (number < REGISTER_COUNT)
        machine->rules->registers[number] = machine->initial.registers[number];
}

static int64_t read_offset(struct machine *machine, bool is_signed)
{
    return (int64_t)(read_leb128(&machine->code, is_signed) * (uint64_t)machine->description->data_unit);
}

static struct rule read_expression(struct machine *machine, enum rule_kind kind)
{
    uint64_t length = cfi_unsigned(&machine->code);

    return (struct rule){.kind = kind, .expression = take(&machine->code, length)};
}

/* Reads the rest of an instruction that gives one register a rule. */
static struct rule read_rule(struct machine *machine, unsigned code)
{
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        return (struct rule){RULE_AT_OFFSET, .offset = read_offset(machine, code == CFA_OFFSET_EXTENDED_SF)};
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        return (struct rule){RULE_IS_OFFSET, .offset = read_offset(machine, code == CFA_VAL_OFFSET_SF)};
    case CFA_REGISTER:
        return (struct rule){RULE_IS_REGISTER, .number = (unsigned)cfi_unsigned(&machine->code)};
    case CFA_EXPRESSION:
        return read_expression(machine, RULE_AT_EXPRESSION);
    case CFA_VAL_EXPRESSION:
        return read_expression(machine, RULE_IS_EXPRESSION);
    case CFA_UNDEFINED:
        return (struct rule){.kind = RULE_UNDEFINED};
    default:
        return (struct rule){.kind = RULE_UNCHANGED};
    }
}

static void define_end(struct machine *machine, unsigned code)
{
    struct rule *end = &machine->rules->end;

    if (code == CFA_DEF_CFA || code == CFA_DEF_CFA_SF || code == CFA_DEF_CFA_REGISTER) {
        end->kind = RULE_IS_REGISTER;
        end->number = (unsigned)cfi_unsigned(&machine->code);
    }
    if (code == CFA_DEF_CFA_REGISTER)
        return;
    bool is_scaled = code == CFA_DEF_CFA_SF || code == CFA_DEF_CFA_OFFSET_SF;
    end->offset = is_scaled ? read_offset(machine, true) : (int64_t)cfi_unsigned(&machine->code);
}

/* Returns false for an instruction that is not understood. */
static bool run_instruction(struct machine *machine)
{
    unsigned code = cfi_byte(&machine->code), operand = code & OPERAND_MASK;
    uint64_t code_unit = machine->description->code_unit, number;

    switch (code > OPERAND_MASK ? code - operand : code) {
    case CFA_ADVANCE_LOC:
        machine->location += operand * code_unit;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += cfi_fixed(&machine->code, 1U << (code - CFA_ADVANCE_LOC1), false) * code_unit;
        return true;
    case CFA_SET_LOC:
        machine->location = read_address(&machine->code, machine->description->address_encoding);
        return true;
    case CFA_OFFSET:
        set_rule(machine, operand, read_rule(machine, CFA_OFFSET_EXTENDED));
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
    case CFA_REGISTER:
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        number = cfi_unsigned(&machine->code);
        set_rule(machine, number, read_rule(machine, code));
        return true;
    case CFA_RESTORE:
        restore_rule(machine, operand);
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_rule(machine, cfi_unsigned(&machine->code));
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        define_end(machine, code);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        machine->rules->end.kind = RULE_IS_EXPRESSION;
        machine->rules->end.expression = read_expression(machine, RULE_IS_EXPRESSION).expression;
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = *machine->rules;
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        *machine->rules = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_GNU_ARGS_SIZE:
        cfi_unsigned(&machine->code);
        return true;
    case CFA_AARCH64_NEGATE_RA_STATE: /* The walk strips the signature from every return address. */
    case CFA_NOP:
        return true;
    default:
        return false;
    }
}

static bool run_until(struct machine *machine, struct cfi_reader code, uintptr_t address)
{
    for (machine->code = code; machine->code.at < code.end && machine->location <= address;)
        if (!run_instruction(machine))
            return false;
    return true;
}

bool cfi_rules_at(const struct cfi_tables *tables, uintptr_t address, struct frame_rules *rules)
{
    struct description description;
    struct machine machine;

    if (!find_description(tables, address, &description))
        return false;
    *rules = (struct frame_rules){.return_register = description.return_register,
                                  .is_signal_frame = description.is_signal_frame};
    /* An initialiser would zero all the remembered rules. */
    machine.description = &description;
    machine.location = description.start;
    machine.rules = rules;
    machine.initial = *rules;
    machine.remembered_count = 0;
    if (!run_until(&machine, description.common, address))
        return false;
    machine.initial = *rules;
    return run_until(&machine, description.own, address);
}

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

static uint64_t read_leb128(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;

    do {
        byte = *(*at)++;
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

uint64_t cfi_unsigned(const uint8_t **at)
{
    return read_leb128(at, false);
}

int64_t cfi_signed(const uint8_t **at)
{
    return (int64_t)read_leb128(at, true);
}

uint64_t cfi_fixed(const uint8_t **at, unsigned size, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < size; i++)
        value |= (uint64_t)(*at)[i] << 8 * i;
    *at += size;
    return is_signed && size < 8 && ((*at)[-1] & 0x80) ? value | UINT64_MAX << 8 * size : value;
}

static uintptr_t read_address(const uint8_t **at, unsigned encoding)
{
    uintptr_t origin = (encoding & ORIGIN_MASK) == ORIGIN_ITSELF ? (uintptr_t)*at : 0;
    bool is_signed = encoding & FORMAT_SIGNED;

    switch (encoding & FORMAT_MASK & ~FORMAT_SIGNED) {
    case FORMAT_LEB128:
        return origin + read_leb128(at, is_signed);
    case FORMAT_2_BYTES:
        return origin + cfi_fixed(at, 2, is_signed);
    case FORMAT_4_BYTES:
        return origin + cfi_fixed(at, 4, is_signed);
    default:
        return origin + cfi_fixed(at, 8, is_signed);
    }
}

/* Returns where the entry that begins at `*at` ends, and moves past its length. */
static const uint8_t *read_length(const uint8_t **at)
{
    uint64_t length = cfi_fixed(at, 4, false);

    if (length == UINT32_MAX)
        length = cfi_fixed(at, 8, false);
    return *at + length;
}

/* A function's entry (FDE), with what it takes from the entry that it shares with others (CIE). */
struct description {
    uintptr_t start, size;
    const uint8_t *common, *common_end, *own, *own_end; /* instructions */
    uint64_t code_unit;
    int64_t data_unit;
    unsigned return_register, address_encoding;
    bool has_augmentation, is_signal_frame;
};

static bool read_augmentation(const char *letters, const uint8_t *at, struct description *description)
{
    for (; *letters; letters++) {
        if (*letters == 'R') {
            description->address_encoding = *at++;
        } else if (*letters == 'P') {
            unsigned encoding = *at++;
            read_address(&at, encoding);
        } else if (*letters == 'L') {
            at++;
        } else if (*letters == 'S') {
            description->is_signal_frame = true;
        } else if (*letters != 'B' && *letters != 'G') {
            return false;
        }
    }
    return true;
}

static bool read_common(const uint8_t *at, struct description *description)
{
    description->common_end = read_length(&at);
    if (cfi_fixed(&at, 4, false))
        return false;
    unsigned version = *at++;
    const char *letters = (const char *)at;
    while (*at++)
        continue;
    /* Version 4 adds the sizes of an address and of a segment. */
    at += version >= 4 ? 2 : 0;
    description->code_unit = cfi_unsigned(&at);
    description->data_unit = cfi_signed(&at);
    description->return_register = version == 1 ? *at++ : (unsigned)cfi_unsigned(&at);
    description->has_augmentation = *letters == 'z';
    uint64_t size = description->has_augmentation ? cfi_unsigned(&at) : 0;
    description->common = at + size;
    if (description->return_register >= REGISTER_COUNT)
        return false;
    return description->has_augmentation ? read_augmentation(letters + 1, at, description) : !*letters;
}

/* Returns whether the entry at `at` is that of the function that holds `address`. */
static bool describes(const uint8_t *at, uintptr_t address, struct description *description)
{
    *description = (struct description){.address_encoding = FORMAT_WORD};
    description->own_end = read_length(&at);
    const uint8_t *link = at;
    uint64_t distance = cfi_fixed(&at, 4, false);
    if (!distance || !read_common(link - distance, description))
        return false;
    description->start = read_address(&at, description->address_encoding);
    description->size = read_address(&at, description->address_encoding & FORMAT_MASK);
    uint64_t size = description->has_augmentation ? cfi_unsigned(&at) : 0;
    description->own = at + size;
    return address - description->start < description->size;
}

/* A linker leaves out the sorted table if it cannot make sense of some entry. */
static bool search_entries(const uint8_t *entry, uintptr_t address, struct description *description)
{
    for (;;) {
        const uint8_t *content = entry, *end = read_length(&content);
        if (end == content)
            return false;
        if (describes(entry, address, description))
            return true;
        entry = end;
    }
}

static bool find_description(const uint8_t *index, uintptr_t address, struct description *description)
{
    unsigned version = index[0], entries_encoding = index[1], count_encoding = index[2],
             row_encoding = index[3];
    const uint8_t *at = index + 4;

    if (version != 1 || (entries_encoding & ORIGIN_MASK) != ORIGIN_ITSELF)
        return false;
    const uint8_t *entries = (const uint8_t *)read_address(&at, entries_encoding);
    if (count_encoding == ENCODING_OMITTED || row_encoding != (ORIGIN_INDEX | FORMAT_SIGNED | FORMAT_4_BYTES))
        return search_entries(entries, address, description);
    size_t low = 0, high = read_address(&at, count_encoding);
    const struct {
        int32_t start, entry;
    } *rows = (const void *)at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)index + rows[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && describes(index + rows[low - 1].entry, address, description);
}

/* Runs a description's instructions, which build the rules up address by address. */
struct machine {
    const struct description *description;
    const uint8_t *at;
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
    return (int64_t)(read_leb128(&machine->at, is_signed) * (uint64_t)machine->description->data_unit);
}

static struct rule read_expression(struct machine *machine, enum rule_kind kind)
{
    struct rule rule = {.kind = kind, .expression = machine->at};
    uint64_t length = cfi_unsigned(&machine->at);

    machine->at += length;
    return rule;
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
        return (struct rule){RULE_IS_REGISTER, .number = (unsigned)cfi_unsigned(&machine->at)};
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
        end->number = (unsigned)cfi_unsigned(&machine->at);
    }
    if (code == CFA_DEF_CFA_REGISTER)
        return;
    bool is_scaled = code == CFA_DEF_CFA_SF || code == CFA_DEF_CFA_OFFSET_SF;
    end->offset = is_scaled ? read_offset(machine, true) : (int64_t)cfi_unsigned(&machine->at);
}

/* Returns false for an instruction that is not understood. */
static bool run_instruction(struct machine *machine)
{
    unsigned code = *machine->at++, operand = code & OPERAND_MASK;
    uint64_t code_unit = machine->description->code_unit, number;

    switch (code > OPERAND_MASK ? code - operand : code) {
    case CFA_ADVANCE_LOC:
        machine->location += operand * code_unit;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += cfi_fixed(&machine->at, 1U << (code - CFA_ADVANCE_LOC1), false) * code_unit;
        return true;
    case CFA_SET_LOC:
        machine->location = read_address(&machine->at, machine->description->address_encoding);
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
        number = cfi_unsigned(&machine->at);
        set_rule(machine, number, read_rule(machine, code));
        return true;
    case CFA_RESTORE:
        restore_rule(machine, operand);
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_rule(machine, cfi_unsigned(&machine->at));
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
        cfi_unsigned(&machine->at);
        return true;
    case CFA_AARCH64_NEGATE_RA_STATE: /* The walk strips the signature from every return address. */
    case CFA_NOP:
        return true;
    default:
        return false;
    }
}

static bool run_until(struct machine *machine, const uint8_t *start, const uint8_t *end, uintptr_t address)
{
    for (machine->at = start; machine->at < end && machine->location <= address;)
        if (!run_instruction(machine))
            return false;
    return true;
}

bool cfi_rules_at(const uint8_t *index, uintptr_t address, struct frame_rules *rules)
{
    struct description description;
    struct machine machine;

    if (!index || !find_description(index, address, &description))
        return false;
    *rules = (struct frame_rules){.return_register = description.return_register,
                                  .is_signal_frame = description.is_signal_frame};
    /* An initialiser would zero all the remembered rules. */
    machine.description = &description;
    machine.location = description.start;
    machine.rules = rules;
    machine.initial = *rules;
    machine.remembered_count = 0;
    if (!run_until(&machine, description.common, description.common_end, address))
        return false;
    machine.initial = *rules;
    return run_until(&machine, description.own, description.own_end, address);
}

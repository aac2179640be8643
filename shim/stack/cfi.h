/* Reads the call frame information in an object's .eh_frame, which says for each instruction how to find the
 * caller's registers. The unwinders of libgcc and libunwind cannot serve the shim: they must be loaded, or
 * they ask the loader for its objects, and either can wait for ever for one of the loader's locks. */
#ifndef SHIM_CFI_H
#define SHIM_CFI_H

#include <stdbool.h>
#include <stdint.h>

#include "loaded/segments.h"

/* DWARF's numbers for the registers. */
enum {
#ifdef __x86_64__
    REGISTER_FRAME = 6,
    REGISTER_STACK = 7,
    REGISTER_RETURN = 16,
    REGISTER_COUNT = 17,
#else
    REGISTER_FRAME = 29,
    REGISTER_RETURN = 30,
    REGISTER_STACK = 31,
    REGISTER_COUNT = 32,
#endif
};

/* Offsets count from the frame's end, which DWARF calls the canonical frame address. */
enum rule_kind {
    RULE_UNCHANGED,
    RULE_UNDEFINED,
    RULE_AT_OFFSET,
    RULE_IS_OFFSET,
    RULE_IS_REGISTER, /* for the frame's end, plus `offset` */
    RULE_AT_EXPRESSION,
    RULE_IS_EXPRESSION,
};

/* Bytes of a table that are still to be read. A program runs even if its tables are damaged, so nothing in
 * them is trusted, and reading past the end gives zeros. */
struct cfi_reader {
    const uint8_t *at, *end;
};

/* Where an object's tables lie. */
struct cfi_tables {
    struct cfi_reader index;   /* .eh_frame_hdr, up to the end of its segment */
    struct code_range entries; /* the segment that holds .eh_frame */
};

struct rule {
    enum rule_kind kind;
    unsigned number;
    int64_t offset;
    struct cfi_reader expression;
};

struct frame_rules {
    struct rule end;
    struct rule registers[REGISTER_COUNT];
    unsigned return_register;
    bool is_signal_frame; /* its caller was interrupted, and made no call */
};

/* Returns where the tables of `running` lie. They are empty if it has none. */
struct cfi_tables cfi_tables_of(const struct running_object *running);

/* Fills `rules` for the instruction at `address`. Returns false if the tables do not describe it. */
bool cfi_rules_at(const struct cfi_tables *tables, uintptr_t address, struct frame_rules *rules);

/* Reads and returns an unsigned LEB128 number. */
uint64_t cfi_unsigned(struct cfi_reader *reader);

/* Does the same for a signed one. */
int64_t cfi_signed(struct cfi_reader *reader);

/* Reads and returns a number of `size` bytes. */
uint64_t cfi_fixed(struct cfi_reader *reader, unsigned size, bool is_signed);

/* Reads and returns one byte. */
static inline uint8_t cfi_byte(struct cfi_reader *reader)
{
    return reader->at < reader->end ? *reader->at++ : 0;
}

#endif

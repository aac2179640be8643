/* Reads the call frame information in an object's .eh_frame, which says for each instruction how to find the
 * caller's registers. The unwinders of libgcc and libunwind cannot serve the shim: they must be loaded, or
 * they ask the loader for its objects, and either can wait for ever for one of the loader's locks. */
#ifndef SHIM_CFI_H
#define SHIM_CFI_H

#include <stdbool.h>
#include <stdint.h>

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

struct rule {
    enum rule_kind kind;
    unsigned number;
    int64_t offset;
    const uint8_t *expression; /* begins with its length */
};

struct frame_rules {
    struct rule end;
    struct rule registers[REGISTER_COUNT];
    unsigned return_register;
    bool is_signal_frame; /* its caller was interrupted, and made no call */
};

/* Fills `rules` for the instruction at `address`, given its object's .eh_frame_hdr. Returns false if the
 * object does not describe that instruction. */
bool cfi_rules_at(const uint8_t *index, uintptr_t address, struct frame_rules *rules);

/* Returns the unsigned LEB128 number at `*at`, and moves past it. */
uint64_t cfi_unsigned(const uint8_t **at);

/* Does the same for a signed one. */
int64_t cfi_signed(const uint8_t **at);

/* Returns the number of `size` bytes at `*at`, and moves past it. */
uint64_t cfi_fixed(const uint8_t **at, unsigned size, bool is_signed);

#endif

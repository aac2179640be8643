/* Python's pickle format, as far as it holds plain data: numbers, strings, lists, tuples, sets and
 * dictionaries. Nothing here can import or call anything, and a pickle that asks for that is refused. */
#ifndef ANALYZER_PICKLE_H
#define ANALYZER_PICKLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The codes of protocols 2 to 5, under Python's own names. */
enum pickle_opcode {
    PICKLE_MARK = '(',
    PICKLE_EMPTY_TUPLE = ')',
    PICKLE_STOP = '.',
    PICKLE_POP = '0',
    PICKLE_POP_MARK = '1',
    PICKLE_BINBYTES = 'B',
    PICKLE_SHORT_BINBYTES = 'C',
    PICKLE_BINFLOAT = 'G',
    PICKLE_BININT = 'J',
    PICKLE_BININT1 = 'K',
    PICKLE_BININT2 = 'M',
    PICKLE_NONE = 'N',
    PICKLE_PERSID = 'P',
    PICKLE_BINPERSID = 'Q',
    PICKLE_REDUCE = 'R',
    PICKLE_BINSTRING = 'T',
    PICKLE_SHORT_BINSTRING = 'U',
    PICKLE_BINUNICODE = 'X',
    PICKLE_EMPTY_LIST = ']',
    PICKLE_APPEND = 'a',
    PICKLE_BUILD = 'b',
    PICKLE_GLOBAL = 'c',
    PICKLE_DICT = 'd',
    PICKLE_APPENDS = 'e',
    PICKLE_BINGET = 'h',
    PICKLE_INST = 'i',
    PICKLE_LONG_BINGET = 'j',
    PICKLE_LIST = 'l',
    PICKLE_OBJ = 'o',
    PICKLE_BINPUT = 'q',
    PICKLE_LONG_BINPUT = 'r',
    PICKLE_SETITEM = 's',
    PICKLE_TUPLE = 't',
    PICKLE_SETITEMS = 'u',
    PICKLE_EMPTY_DICT = '}',
    PICKLE_PROTO = 0x80,
    PICKLE_NEWOBJ,
    PICKLE_EXT1,
    PICKLE_EXT2,
    PICKLE_EXT4,
    PICKLE_TUPLE1,
    PICKLE_TUPLE2,
    PICKLE_TUPLE3,
    PICKLE_NEWTRUE,
    PICKLE_NEWFALSE,
    PICKLE_LONG1,
    PICKLE_LONG4,
    PICKLE_SHORT_BINUNICODE,
    PICKLE_BINUNICODE8,
    PICKLE_BINBYTES8,
    PICKLE_EMPTY_SET,
    PICKLE_ADDITEMS,
    PICKLE_FROZENSET,
    PICKLE_NEWOBJ_EX,
    PICKLE_STACK_GLOBAL,
    PICKLE_MEMOIZE,
    PICKLE_FRAME,
    PICKLE_BYTEARRAY8,
};

enum value_type {
    VALUE_OTHER,  /* None, a float, or an integer that is negative or needs more than 64 bits */
    VALUE_NUMBER, /* False and True are 0 and 1 */
    VALUE_TEXT,   /* a string or bytes */
    VALUE_LIST,   /* or a tuple or a set */
    VALUE_DICT,   /* its items are keys and values in turn */
};

struct value {
    uint8_t type;
    uint8_t depth;     /* how many containers lie inside each other here, itself included */
    uint8_t room_bits; /* its items have room for 2 to this power; if it is 0, only for `count` */
    bool is_contained;
    uint32_t count; /* of its items, or of a text's bytes */
    union {
        uint64_t number;
        const char *text; /* it lies in the pickle's bytes, and has no terminator */
        uint32_t *items;  /* indexes of values */
    };
};

/* A value that the pickle refers to many times is here once. No value contains itself. */
struct pickle {
    struct value *values;
    uint32_t count, room;
    const struct value *root;
};

/* Whether bytes that begin so are a pickle, of any protocol. */
bool begins_like_pickle(const uint8_t *bytes, size_t size);

/* Reads a pickle from `bytes`, which must outlive it. Returns NULL, or else why it is refused, as a new
 * string. Either way pickle_clear() must follow. */
char *pickle_read(struct pickle *pickle, const uint8_t *bytes, size_t size);
/* Frees the pickle's values. */
void pickle_clear(struct pickle *pickle);

/* Returns the item at `index` of a list or a dictionary, which must have one there. */
static inline const struct value *pickle_item(const struct pickle *pickle, const struct value *container,
                                              uint32_t index)
{
    return &pickle->values[container->items[index]];
}

/* Whether the value, which may be NULL, is this text. */
static inline bool value_is(const struct value *value, const char *text)
{
    return value && value->type == VALUE_TEXT && value->count == strlen(text) &&
           memcmp(value->text, text, value->count) == 0;
}

/* Returns what `dictionary` has under `key`. It is NULL if that is nothing, or something of another type, or
 * if `dictionary` is not one. */
const struct value *pickle_find(const struct pickle *pickle, const struct value *dictionary, const char *key,
                                enum value_type type);

#endif

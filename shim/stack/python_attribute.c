#include "stack/python_attribute.h"

#include <string.h>

#include "loaded/peek.h"
#include "stack/python_string.h"

enum {
    WORD = sizeof(void *),
    MOST_ATTRIBUTES = 128,
    MOST_CHARACTERS = 128,
};

/* The head of a dictionary's keys, which an index and the entries follow. */
struct keys_until_3_10 {
    size_t references, slot_count, lookup, usable, entry_count;
};

struct keys_from_3_11 {
    size_t references;
    uint8_t log2_slot_count, log2_index_bytes, only_strings;
    uint32_t version;
    size_t usable, entry_count;
};

/* An entry is a key and a value, with or without a hash before them. */
struct entries {
    const char *first_key;
    size_t count, stride;
};

/* With `values`, the keys are shared by a class's instances, and their entries hold no values. */
struct attributes {
    const char *keys, *values;
};

static bool copy_from(const char *address, void *copy, size_t size)
{
    return peek(copy, (uintptr_t)address, size);
}

/* NULL if it cannot be read, so that reads can be chained. */
static const char *follow(const char *object, ptrdiff_t offset)
{
    const char *pointer;

    return object && copy_from(object + offset, &pointer, sizeof pointer) ? pointer : NULL;
}

/* The same for a field that comes after an object's header. */
static const char *field_of(const struct python_layout *layout, const char *object, ptrdiff_t offset)
{
    return follow(object, layout->longer_header + offset);
}

static bool read_text(const struct interpreter *interpreter, const char *object, char *text, size_t size)
{
    const struct python_layout *layout = interpreter->layout;
    _Alignas(WORD) char header[FREE_THREADED_LONGER_HEADER + STRING_STATE + WORD];
    uint32_t characters[MOST_CHARACTERS];

    if (!copy_from(object, header, layout->longer_header + STRING_STATE + WORD) ||
        *(const char **)(header + layout->longer_header + OBJECT_TYPE) != interpreter->string_type ||
        !(python_string_state(layout, header) & STRING_IS_COMPACT))
        return false;
    struct python_string string = python_string_at(layout, object, header);
    string.length = string.length < MOST_CHARACTERS ? string.length : MOST_CHARACTERS;
    if (string.width > sizeof *characters ||
        !copy_from(string.data, characters, string.length * string.width))
        return false;
    string.data = (const char *)characters;
    python_string_encode(string, text, size);
    return true;
}

static struct entries entries_of(const struct python_layout *layout, const char *keys)
{
    struct keys_until_3_10 old;
    struct keys_from_3_11 new;

    /* The index of a small dictionary has one byte a slot. */
    if (layout->minor <= 10 && copy_from(keys, &old, sizeof old) && old.slot_count <= INT8_MAX + 1)
        return (struct entries){keys + sizeof old + old.slot_count + WORD, old.entry_count, 3 * WORD};
    if (layout->minor >= 11 && copy_from(keys, &new, sizeof new) && new.log2_index_bytes < 16) {
        size_t hash = new.only_strings ? 0 : WORD;
        return (struct entries){keys + sizeof new + (1U << new.log2_index_bytes) + hash, new.entry_count,
                                hash + 2 * WORD};
    }
    return (struct entries){0};
}

static struct attributes attributes_in(const struct python_layout *layout, const char *dictionary)
{
    return (struct attributes){field_of(layout, dictionary, DICT_KEYS),
                               field_of(layout, dictionary, DICT_VALUES)};
}

/* From 3.11 an instance has bare values until someone asks for its __dict__. */
static struct attributes attributes_of(const struct python_layout *layout, const char *object)
{
    const char *type = field_of(layout, object, OBJECT_TYPE);
    uintptr_t flags = (uintptr_t)field_of(layout, type, TYPE_FLAGS);

    if (layout->minor <= 10 || !(flags & TYPE_HAS_MANAGED_DICT)) {
        ptrdiff_t offset = (ptrdiff_t)field_of(layout, type, TYPE_DICT_OFFSET);
        return attributes_in(layout, offset > 0 ? follow(object, offset) : NULL);
    }
    const char *dictionary =
        follow(object, layout->longer_header ? FREE_THREADED_MANAGED_DICT : MANAGED_DICT);
    const char *keys = follow(type, layout->type_shared_keys);
    if (layout->minor == 11 && !dictionary)
        return (struct attributes){keys, follow(object, MANAGED_VALUES)};
    if (layout->minor == 12 && (uintptr_t)dictionary & 1)
        return (struct attributes){keys, dictionary + 1};
    if (layout->minor >= 13 && !dictionary && flags & TYPE_HAS_INLINE_VALUES)
        return (struct attributes){keys, object + (size_t)field_of(layout, type, TYPE_BASIC_SIZE)};
    return attributes_in(layout, dictionary);
}

static const char *find_value(const struct interpreter *interpreter, const char *object,
                              const char *attribute)
{
    const struct python_layout *layout = interpreter->layout;
    struct attributes attributes = attributes_of(layout, object);
    struct entries entries = entries_of(layout, attributes.keys);
    char key[MOST_CHARACTERS];

    for (size_t i = 0; i < entries.count && i < MOST_ATTRIBUTES; i++) {
        const char *entry = entries.first_key + i * entries.stride;
        if (read_text(interpreter, follow(entry, 0), key, sizeof key) && strcmp(key, attribute) == 0)
            return attributes.values ? follow(attributes.values + layout->values_data, (ptrdiff_t)(i * WORD))
                                     : follow(entry, WORD);
    }
    return NULL;
}

bool python_text_attribute(const struct interpreter *interpreter, const char *object, const char *attribute,
                           char *text, size_t size)
{
    const char *value = find_value(interpreter, object, attribute);

    return value && read_text(interpreter, value, text, size) &&
           find_value(interpreter, object, attribute) == value;
}

#include "pools/python_objects.h"

#include <string.h>

#include "loaded/symbols.h"
#include "stack/python_layout.h"

enum {
    LONGEST_NAME = 64,
};

/* The beginning of a PyMethodDef, and of a PyGetSetDef. */
struct definition {
    uintptr_t name, function;
};

struct module_slot {
    int purpose;
    uintptr_t function;
};

static struct {
    python_object *(*get_attribute)(python_object *object, const char *name);
    void (*release)(python_object *object);
    unsigned long long (*number)(python_object *number);
    void (*clear_error)(void);
    int (*error_matches)(python_object *type);
    void (*fetch_error)(python_object **type, python_object **value, python_object **traceback);
    void (*restore_error)(python_object *type, python_object *value, python_object *traceback);
    python_object *type_type, *getter_type, *method_type, *module_definition_type;
    size_t longer_header;
} python;

/* Returns 0 if the word cannot be read. */
static uintptr_t word_at(const void *object, size_t offset)
{
    uintptr_t word;

    return object && peek(&word, (uintptr_t)object + offset, sizeof word) ? word : 0;
}

/* The same for a field that comes after an object's header. */
static uintptr_t field_of(const python_object *object, size_t offset)
{
    return word_at(object, python.longer_header + offset);
}

static bool is_text(uintptr_t address, const char *expected)
{
    char text[LONGEST_NAME];
    size_t size = strlen(expected) + 1;

    return size <= sizeof text && peek(text, address, size) && memcmp(text, expected, size) == 0;
}

#define FIND(member, symbol) ((python.member = find_anywhere(symbol)) != NULL)

static bool find_interface(void)
{
    return FIND(get_attribute, "PyObject_GetAttrString") && FIND(release, "Py_DecRef") &&
           FIND(number, "PyLong_AsUnsignedLongLongMask") && FIND(clear_error, "PyErr_Clear") &&
           FIND(error_matches, "PyErr_ExceptionMatches") && FIND(fetch_error, "PyErr_Fetch") &&
           FIND(restore_error, "PyErr_Restore") && FIND(type_type, "PyType_Type") &&
           FIND(getter_type, "PyGetSetDescr_Type") && FIND(method_type, "PyMethodDescr_Type") &&
           FIND(module_definition_type, "PyModuleDef_Type");
}

bool python_objects_start(void)
{
    if (!find_interface())
        return false;
    python.longer_header = python_longer_header((const char *)python.type_type);
    return python_type_of(python.type_type) == python.type_type &&
           is_text(field_of(python.type_type, TYPE_NAME), "type");
}

python_object *python_type_of(const python_object *object)
{
    return *(python_object *const *)((const char *)object + python.longer_header + OBJECT_TYPE);
}

void python_release(python_object *object)
{
    python.release(object);
}

python_object *python_attribute(python_object *object, const char *name)
{
    python_object *attribute = object ? python.get_attribute(object, name) : NULL;

    if (!attribute)
        python.clear_error();
    return attribute;
}

uint64_t python_take_number(python_object *number)
{
    uint64_t value = number ? python.number(number) : 0;

    python.release(number);
    return value;
}

/* Restoring the error drops any other that was raised meanwhile. */
bool python_error_number(python_object *type, const char *name, uint64_t *number)
{
    python_object *raised, *value, *traceback;

    if (!python.error_matches(type))
        return false;
    python.fetch_error(&raised, &value, &traceback);
    *number = python_take_number(python_attribute(value, name));
    python.restore_error(raised, value, traceback);
    return true;
}

/* Returns the definition that `object` points to at `offset`, if that is one of `name`. */
static struct definition *definition_at(const python_object *object, size_t offset, const char *name)
{
    struct definition *definition = (struct definition *)field_of(object, offset);

    return is_text(word_at(definition, offsetof(struct definition, name)), name) ? definition : NULL;
}

python_getter *python_getter_of(python_object *type, const char *name)
{
    python_object *descriptor = python_attribute(type, name);
    struct definition *definition = NULL;

    if (descriptor && python_type_of(descriptor) == python.getter_type)
        definition = definition_at(descriptor, DESCRIPTOR_DEFINITION, name);
    python.release(descriptor);
    return definition ? (python_getter *)definition->function : NULL;
}

/* Cython's own type of function begins as CPython's built-in functions do. */
uintptr_t *python_method_slot(python_object *type, const char *name)
{
    python_object *method = python_attribute(type, name);
    bool is_descriptor = method && python_type_of(method) == python.method_type;
    struct definition *definition =
        definition_at(method, is_descriptor ? DESCRIPTOR_DEFINITION : FUNCTION_DEFINITION, name);

    python.release(method);
    return definition ? &definition->function : NULL;
}

uintptr_t *python_destructor_slot(python_object *type, const char *name)
{
    return is_text(field_of(type, TYPE_NAME), name)
               ? (uintptr_t *)((char *)type + python.longer_header + TYPE_DESTRUCTOR)
               : NULL;
}

uintptr_t *python_module_slot(python_object *definition, int purpose)
{
    if (python_type_of(definition) != python.module_definition_type)
        return NULL;
    struct module_slot *slot = (struct module_slot *)field_of(definition, MODULE_DEFINITION_SLOTS);
    for (; slot && slot->purpose; slot++)
        if (slot->purpose == purpose)
            return &slot->function;
    return NULL;
}

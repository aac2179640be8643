/* Compiled against one CPython's own headers, prints where they disagree with the shim's table. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
/* After the others, which it needs. */
#include <internal/pycore_dict.h>
#endif

#include "stack/python_layout.h"

static int failures;

static void compare(const char *what, long ours, long theirs)
{
    if (ours != theirs)
        failures += printf("%s is %ld, but the headers say %ld\n", what, ours, theirs) > 0;
}

#define SAME(ours, theirs) compare(#ours, (long)(ours), (long)(theirs))
#define FIELD(name, type, member) SAME(layout->name, offsetof(type, member))

static void check_objects(const struct python_layout *layout)
{
    PyASCIIObject wide = {.state.kind = 7}, compact = {.state.compact = 1}, ascii = {.state.ascii = 1};

    SAME(OBJECT_TYPE, offsetof(PyObject, ob_type));
    SAME(OBJECT_SIZE, offsetof(PyVarObject, ob_size));
    SAME(OBJECT_SIZE, offsetof(PyASCIIObject, length));
    SAME(TYPE_BASIC_SIZE, offsetof(PyTypeObject, tp_basicsize));
    SAME(TYPE_FLAGS, offsetof(PyTypeObject, tp_flags));
    SAME(TYPE_DICT_OFFSET, offsetof(PyTypeObject, tp_dictoffset));
    SAME(BYTES_DATA, offsetof(PyBytesObject, ob_sval));
    SAME(DICT_KEYS, offsetof(PyDictObject, ma_keys));
    SAME(DICT_VALUES, offsetof(PyDictObject, ma_values));
    SAME(STRING_WIDTH_MASK << STRING_WIDTH_SHIFT, ((uint8_t *)&wide)[STRING_STATE]);
    SAME(STRING_IS_COMPACT, ((uint8_t *)&compact)[STRING_STATE]);
    SAME(STRING_IS_ASCII, ((uint8_t *)&ascii)[STRING_STATE]);
    SAME(layout->ascii_data, sizeof(PyASCIIObject));
    SAME(layout->string_data, sizeof(PyCompactUnicodeObject));
    FIELD(string_data, PyUnicodeObject, data);
#if PY_MINOR_VERSION >= 11
    SAME(TYPE_HAS_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
    FIELD(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    FIELD(values_data, PyDictValues, values);
#endif
#if PY_MINOR_VERSION >= 13
    SAME(TYPE_HAS_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
    SAME(MANAGED_DICT, MANAGED_DICT_OFFSET);
    SAME(INLINE_VALUES, sizeof(PyObject));
#endif
}

static void check_code(const struct python_layout *layout)
{
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_name, PyCodeObject, co_name);
#if PY_MINOR_VERSION <= 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    SAME(layout->code_size, sizeof(PyCodeObject));
#else
    FIELD(code_size, PyCodeObject, co_code_adaptive);
    FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
}

static void check_frames(const struct python_layout *layout)
{
#if PY_MINOR_VERSION <= 10
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(frame_locals, PyFrameObject, f_localsplus);
#else
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    FIELD(frame_locals, _PyInterpreterFrame, localsplus);
    SAME(OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
#endif
#if PY_MINOR_VERSION == 10
    FIELD(thread_activation, PyThreadState, cframe);
    FIELD(activation_previous, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(thread_activation, PyThreadState, cframe);
    FIELD(activation_previous, _PyCFrame, previous);
    FIELD(activation_frame, _PyCFrame, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    SAME(OWNED_BY_C_STACK, FRAME_OWNED_BY_CSTACK);
#endif
}

int main(void)
{
    const struct python_layout *layout = &python_layouts[PY_MINOR_VERSION - PYTHON_OLDEST];

    SAME(layout->minor, PY_MINOR_VERSION);
    check_objects(layout);
    check_code(layout);
    check_frames(layout);
    return failures != 0;
}

/* Compiled against one CPython's own headers, prints where they disagree with the shim's table. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MINOR_VERSION >= 11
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
#define IN_OBJECT(ours, type, member) SAME(layout->longer_header + ours, offsetof(type, member))
#define STRING_BITS(ours, string) SAME(ours << layout->string_width_bit, *(uint32_t *)&(string).state)

static void check_objects(const struct python_layout *layout)
{
    PyASCIIObject wide = {.state.kind = 7}, compact = {.state.compact = 1}, ascii = {.state.ascii = 1};

    IN_OBJECT(OBJECT_TYPE, PyObject, ob_type);
    IN_OBJECT(OBJECT_SIZE, PyVarObject, ob_size);
    IN_OBJECT(OBJECT_SIZE, PyASCIIObject, length);
    IN_OBJECT(TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    IN_OBJECT(TYPE_FLAGS, PyTypeObject, tp_flags);
    IN_OBJECT(TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    IN_OBJECT(BYTES_DATA, PyBytesObject, ob_sval);
    IN_OBJECT(DICT_KEYS, PyDictObject, ma_keys);
    IN_OBJECT(DICT_VALUES, PyDictObject, ma_values);
    IN_OBJECT(TYPE_NAME, PyTypeObject, tp_name);
    IN_OBJECT(TYPE_DESTRUCTOR, PyTypeObject, tp_dealloc);
    IN_OBJECT(DESCRIPTOR_DEFINITION, PyGetSetDescrObject, d_getset);
    IN_OBJECT(DESCRIPTOR_DEFINITION, PyMethodDescrObject, d_method);
    IN_OBJECT(FUNCTION_DEFINITION, PyCFunctionObject, m_ml);
    IN_OBJECT(MODULE_DEFINITION_SLOTS, PyModuleDef, m_slots);
    IN_OBJECT(STRING_HASH, PyASCIIObject, hash);
    IN_OBJECT(STRING_STATE, PyASCIIObject, state);
    STRING_BITS(STRING_WIDTH_MASK, wide);
    STRING_BITS(STRING_IS_COMPACT, compact);
    STRING_BITS(STRING_IS_ASCII, ascii);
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
    SAME(layout->longer_header ? FREE_THREADED_MANAGED_DICT : MANAGED_DICT, MANAGED_DICT_OFFSET);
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
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    FIELD(code_copies, PyCodeObject, co_tlbc);
    FIELD(frame_code_copy, _PyInterpreterFrame, tlbc_index);
    SAME(CODE_COPIES_DATA, offsetof(_PyCodeArray, entries));
#else
    SAME(layout->code_copies, 0);
#endif
}

static void check_frames(const struct python_layout *layout)
{
    FIELD(thread_id, PyThreadState, thread_id);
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
#elif PY_MINOR_VERSION >= 14
    SAME(OWNED_BY_C_STACK, FRAME_OWNED_BY_INTERPRETER);
    SAME(REFERENCE_TAGS & Py_TAG_BITS, Py_TAG_BITS);
#elif PY_MINOR_VERSION >= 12
    SAME(OWNED_BY_C_STACK, FRAME_OWNED_BY_CSTACK);
#endif
}

int main(void)
{
    const struct python_layout *layout =
        python_layout_of(PY_MINOR_VERSION, offsetof(PyObject, ob_type) - OBJECT_TYPE);

    if (!layout)
        return puts("the table has no row for this build") > 0;
    check_objects(layout);
    check_code(layout);
    check_frames(layout);
    return failures != 0;
}

#include "attach/python_target.h"

#include <unistd.h>

#include "record/settings.h"

enum {
    /* In Py_Version, a release's level is this from its first candidate on. */
    LEVEL_CANDIDATE = 0xc,
};

static struct {
    bool is_found, has_been_mentioned;
    struct interpreter interpreter;
} python;

/* Returns where the target has the symbol that the mapping's module exports as `name`, or an empty range. */
static struct code_range exported(const struct mapping *mapping, const char *name)
{
    GElf_Sym symbol = mapping ? module_export(mapping->module, name) : (GElf_Sym){0};

    return symbol.st_value ? (struct code_range){mapping->bias + symbol.st_value, symbol.st_size}
                           : (struct code_range){0};
}

/* Returns 0 if the word cannot be read. */
static uint64_t word_at(const struct target *target, uint64_t address)
{
    uint64_t word;

    return pread(target->memory, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

static const struct mapping *mapping_number(const struct target *target, guint index)
{
    return &g_array_index(target->mappings, struct mapping, index);
}

static const char *file_name(const struct mapping *mapping)
{
    return strrchr(mapping->module->path, '/') + 1;
}

static const struct mapping *mapping_of_program(const struct target *target)
{
    for (guint i = 0; i < target->mappings->len; i++)
        if (mapping_number(target, i)->module->is_program)
            return mapping_number(target, i);
    return NULL;
}

static const struct mapping *mapping_of_libc(const struct target *target)
{
    for (guint i = 0; i < target->mappings->len; i++)
        if (g_regex_match_simple("^libc[.-]", file_name(mapping_number(target, i)), 0, 0))
            return mapping_number(target, i);
    return NULL;
}

/* A module's code may be in several mappings. */
static struct code_range code_of(const struct target *target, const struct mapping *any)
{
    struct code_range code = {0};

    for (guint i = 0; any && i < target->mappings->len; i++) {
        const struct mapping *mapping = mapping_number(target, i);
        if (mapping->module != any->module)
            continue;
        code.start = code.start ?: mapping->start;
        code.size = mapping->end - code.start;
    }
    return code;
}

/* A program that uses a type may hold the only live copy of it. */
static uint64_t variable_of(const struct target *target, const struct mapping *library, const char *name)
{
    return exported(mapping_of_program(target), name).start ?: exported(library, name).start;
}

/* Returns 0 for an alpha, a beta or what is not Python 3. Before 3.11 no variable has the version, but each
 * release brought new functions. */
static unsigned minor_version(const struct target *target, const struct mapping *library)
{
    uint64_t variable = variable_of(target, library, "Py_Version");

    if (!variable)
        return exported(library, "Py_NewRef").start                   ? 10
               : exported(library, "PyCMethod_New").start             ? 9
               : exported(library, "PyCode_NewWithPosOnlyArgs").start ? 8
                                                                      : 0;
    uint64_t version = word_at(target, variable);
    return version >> 24 == 3 && (version >> 4 & 0xf) >= LEVEL_CANDIDATE ? version >> 16 & 0xff : 0;
}

/* As in the shim, the type of code objects shows the object header, and gives away most forks of CPython. */
static const struct python_layout *layout_of(const struct target *target, const struct mapping *library,
                                             uint64_t code_type)
{
    uint64_t type_type = variable_of(target, library, "PyType_Type");
    unsigned longer = word_at(target, code_type + OBJECT_TYPE) == type_type ? 0 : FREE_THREADED_LONGER_HEADER;
    const struct python_layout *layout = python_layout_of(minor_version(target, library), longer);

    if (!layout || !type_type || word_at(target, code_type + longer + OBJECT_TYPE) != type_type)
        return NULL;
    return word_at(target, code_type + longer + TYPE_BASIC_SIZE) == layout->code_size ? layout : NULL;
}

static struct python_plan plan_for(const struct python_layout *layout, uint64_t code_type,
                                   uint64_t string_type)
{
#define AS_IN_LAYOUT(field) .field = layout->field
    return (struct python_plan){
        .code_type = code_type,
        .string_type = string_type,
        /* Each frame that is kept may come with one that only marks a call of the evaluator. */
        .most_records = (uint16_t)(2 * (settings()->depth + 1)),
        .object_type = layout->longer_header + OBJECT_TYPE,
        .object_size = layout->longer_header + OBJECT_SIZE,
        .bytes_data = layout->longer_header + BYTES_DATA,
        .string_state = layout->longer_header + STRING_STATE,
        .string_width_mask = STRING_WIDTH_MASK,
        .string_is_compact = STRING_IS_COMPACT,
        .string_is_ascii = STRING_IS_ASCII,
        .code_copies_data = CODE_COPIES_DATA,
        .reference_tags = REFERENCE_TAGS,
        AS_IN_LAYOUT(thread_id),
        AS_IN_LAYOUT(thread_frame),
        AS_IN_LAYOUT(thread_activation),
        AS_IN_LAYOUT(activation_frame),
        AS_IN_LAYOUT(frame_previous),
        AS_IN_LAYOUT(frame_code),
        AS_IN_LAYOUT(frame_instruction),
        AS_IN_LAYOUT(frame_is_entry),
        AS_IN_LAYOUT(frame_owner),
        AS_IN_LAYOUT(frame_code_copy),
        AS_IN_LAYOUT(code_size),
        AS_IN_LAYOUT(code_first_line),
        AS_IN_LAYOUT(code_file),
        AS_IN_LAYOUT(code_name),
        AS_IN_LAYOUT(code_lines),
        AS_IN_LAYOUT(code_first_traceable),
        AS_IN_LAYOUT(code_copies),
        AS_IN_LAYOUT(string_width_bit),
        AS_IN_LAYOUT(ascii_data),
        AS_IN_LAYOUT(string_data),
    };
#undef AS_IN_LAYOUT
}

static void describe(const struct target *target, const struct mapping *library, struct kernel *kernel)
{
    const struct mapping *program = mapping_of_program(target);
    uint64_t code_type = variable_of(target, library, "PyCode_Type");

    python.is_found = true;
    python.interpreter = (struct interpreter){
        .layout = layout_of(target, library, code_type),
        .object = code_of(target, library),
        .evaluator = exported(library, "_PyEval_EvalFrameDefault"),
        .program = code_of(target, program),
        .libc = code_of(target, mapping_of_libc(target)),
        .program_is_python = program && strstr(file_name(program), "python"),
    };
    if (python.interpreter.layout)
        kernel_follow_python(kernel, plan_for(python.interpreter.layout, code_type,
                                              variable_of(target, library, "PyUnicode_Type")));
}

void python_look_for(struct target *target, struct kernel *kernel)
{
    for (guint i = 0; !python.is_found && i < target->mappings->len; i++) {
        const struct mapping *mapping = mapping_number(target, i);
        struct module *module = mapping->module;
        if (module->examined_for_python)
            continue;
        module->examined_for_python = true;
        /* A framework's libraries have too many symbols to read them all. */
        if ((module->is_program || g_str_has_prefix(file_name(mapping), "libpy")) &&
            (exported(mapping, "Py_GetVersion").start || exported(mapping, "PyPy_GetVersion").start))
            describe(target, mapping, kernel);
    }
}

const struct interpreter *python_of_target(void)
{
    return python.interpreter.layout ? &python.interpreter : NULL;
}

void python_say_if_unreadable(void)
{
    if (!python.is_found || python.interpreter.layout || python.has_been_mentioned)
        return;
    python.has_been_mentioned = true;
    g_autofree char *text = g_strdup_printf("cannot read the frames of this Python, so its stacks are native "
                                            "only; releases of CPython 3.%d to 3.%d are supported",
                                            PYTHON_OLDEST, PYTHON_NEWEST);
    recorder_notice(false, text);
}

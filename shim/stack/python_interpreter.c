#include "stack/python_interpreter.h"

#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "loaded/symbols.h"
#include "record/part.h"
#include "record/side_stack.h"

/* Every version defines it. */
#define TELLTALE "Py_GetVersion"

static const struct interpreter *current;
static struct part describing;

const struct interpreter *python_interpreter(void)
{
    return __atomic_load_n(&current, __ATOMIC_ACQUIRE);
}

static struct code_range object_range(uintptr_t inside)
{
    struct loaded_object object;

    return object_containing((const void *)inside, &object) ? object_extent(&object) : (struct code_range){0};
}

static bool program_is_python(void)
{
    char path[PATH_MAX] = "";

    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        return false;
    return strstr(strrchr(path, '/') ?: path, "python");
}

/* The text begins like "3.12.1 (main". An alpha or a beta may differ from its release in any way. */
static const struct python_layout *layout_for(const char *version, const char *type_type)
{
    char *rest;

    if (strncmp(version, "3.", 2) != 0 || !type_type)
        return NULL;
    unsigned long minor = strtoul(version + 2, &rest, 10);
    rest += strspn(rest, ".0123456789");
    return *rest == 'a' || *rest == 'b' ? NULL : python_layout_of(minor, python_longer_header(type_type));
}

/* Forks of CPython tend to have longer code objects, or another object header. The type of code objects shows
 * both. */
static bool is_known_build(const struct python_layout *layout, const char *code_type, const char *type_type)
{
    return code_type &&
           *(const char *const *)(code_type + layout->longer_header + OBJECT_TYPE) == type_type &&
           *(const size_t *)(code_type + layout->longer_header + TYPE_BASIC_SIZE) == layout->code_size;
}

static void find_functions(struct interpreter *interpreter, const struct loaded_object *object)
{
    const ElfW(Sym) *evaluator = object_find(object, "_PyEval_EvalFrameDefault", NULL);

    if (evaluator)
        interpreter->evaluator = (struct code_range){object->base + evaluator->st_value, evaluator->st_size};
    interpreter->thread_state = object_address_of(object, "PyGILState_GetThisThreadState");
    interpreter->is_finalizing =
        object_address_of(object, "Py_IsFinalizing") ?: object_address_of(object, "_Py_IsFinalizing");
}

static const struct interpreter *describe(struct recorder *recorder, const char *(*version)(void))
{
    struct interpreter found = {.version = version,
                                .object = object_range((uintptr_t)version),
                                .program = object_range(getauxval(AT_ENTRY)),
                                .libc = object_range((uintptr_t)gnu_get_libc_version),
                                .program_is_python = program_is_python()};
    struct loaded_object object;

    if (!object_containing(version, &object))
        return NULL;
    find_functions(&found, &object);
    /* Not the object's own: a program that uses a type may hold the only live copy of it. */
    found.code_type = find_anywhere("PyCode_Type");
    found.string_type = find_anywhere("PyUnicode_Type");
    const char *type_type = find_anywhere("PyType_Type");

    /* The version is written into one static buffer at every call. */
    part_lock(&describing, recorder, NULL);
    const struct interpreter *known = python_interpreter();
    struct interpreter *fresh = known && known->version == version ? NULL : map_pages(sizeof *fresh);
    if (fresh) {
        const struct python_layout *layout = layout_for(version(), type_type);
        if (layout && found.thread_state && found.is_finalizing &&
            is_known_build(layout, found.code_type, type_type))
            found.layout = layout;
        *fresh = found;
        __atomic_store_n(&current, fresh, __ATOMIC_RELEASE);
    }
    part_unlock(&describing);
    return python_interpreter();
}

static void say_unreadable(struct recorder *recorder, const struct interpreter *interpreter)
{
    static struct recorder *told;
    char text[200];

    if (__atomic_exchange_n(&told, recorder, __ATOMIC_RELAXED) == recorder)
        return;
    const char *version = interpreter->version();
    snprintf(text, sizeof text,
             "cannot read the frames of this Python (%.*s), so its stacks are native only; "
             "releases of CPython 3.%d to 3.%d are supported",
             (int)strcspn(version, " "), version, PYTHON_OLDEST, PYTHON_NEWEST);
    recorder_notice(false, text);
}

bool python_may_run_in(struct recorder *recorder, const struct walk *walk)
{
    static uint64_t missed_at;
    const struct interpreter *interpreter = python_interpreter();

    if (!interpreter) {
        if (walk->whole && !walk_runs_through(walk, TELLTALE))
            return false;
        const char *(*version)(void) = find_if_new(&missed_at, TELLTALE);
        interpreter = version ? describe(recorder, version) : NULL;
        if (!interpreter)
            return false;
    }
    bool takes_part = !walk->cut && !python_walk_is_whole(interpreter, walk);
    for (size_t i = 0; i < walk->count; i++)
        takes_part |= range_holds(interpreter->object, walk->addresses[i]);
    if (takes_part && !interpreter->layout)
        say_unreadable(recorder, interpreter);
    return takes_part && interpreter->layout;
}

void python_forget_if_unloaded(void)
{
    const struct interpreter *interpreter = python_interpreter();

    if (interpreter && find_anywhere(TELLTALE) != (void *)interpreter->version)
        __atomic_store_n(&current, NULL, __ATOMIC_RELEASE);
}

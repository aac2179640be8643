#include "stack/java.h"

#include <stdio.h>
#include <string.h>

#include "record/side_stack.h"

enum {
    LONGEST_NAME = 1024,
};

struct method {
    struct recorder *recorder;
    char *signature; /* of its class, as in "Ljava/util/Map$Entry;" */
    char *name, *file;
    uint32_t place;
};

size_t java_read_positions(java_interface tools, struct java_position *positions, size_t most)
{
    void *this_one = NULL;
    int32_t count = 0;

    return JAVA_CALL(tools, GetStackTrace, this_one, (int32_t)0, (int32_t)most, positions, &count)
               ? 0
               : (size_t)count;
}

static void give_back(java_interface tools, void *memory)
{
    if (memory)
        JAVA_CALL(tools, Deallocate, memory);
}

/* The table is in no particular order. */
static uint64_t line_of(java_interface tools, struct java_position position)
{
    struct java_line *lines = NULL, best = {-1, 0};
    int32_t count = 0;

    if (position.location < 0 || JAVA_CALL(tools, GetLineNumberTable, position.method, &count, &lines))
        return 0;
    for (int32_t i = 0; i < count; i++)
        if (lines[i].start <= position.location && lines[i].start > best.start)
            best = lines[i];
    give_back(tools, lines);
    return (uint64_t)best.number;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The glue of lambdas, method handles and reflection. Its names hold addresses, and the JVM swaps it for
 * other glue once it is hot, which would make two sites of one. Only a hidden class has a dot. */
static bool is_glue(const char *signature)
{
    return strchr(signature, '.') || strstr(signature, "$$Lambda") ||
           starts_with(signature, "Ljdk/internal/reflect/") || starts_with(signature, "Lsun/reflect/") ||
           starts_with(signature, "Ljava/lang/invoke/");
}

static void define_method(void *argument)
{
    struct method *method = argument;
    char name[LONGEST_NAME];

    snprintf(name, sizeof name, "%.*s.%s", (int)strcspn(method->signature + 1, ";"), method->signature + 1,
             method->name);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    method->place = define_function(method->recorder, LANGUAGE_JAVA, name, method->file ?: "");
}

/* The class is a local reference, which the JVM drops when the native method returns. */
struct frame java_define_frame(struct recorder *recorder, java_interface tools, struct java_position position)
{
    struct method method = {.recorder = recorder};
    char **unwanted = NULL;
    void *class = NULL;

    if (JAVA_CALL(tools, GetMethodDeclaringClass, position.method, &class) == 0 &&
        JAVA_CALL(tools, GetClassSignature, class, &method.signature, unwanted) == 0 &&
        !is_glue(method.signature) &&
        JAVA_CALL(tools, GetMethodName, position.method, &method.name, unwanted, unwanted) == 0) {
        JAVA_CALL(tools, GetSourceFileName, class, &method.file);
        run_on_side_stack(define_method, &method);
    }
    give_back(tools, method.signature);
    give_back(tools, method.name);
    give_back(tools, method.file);
    return (struct frame){method.place ? line_of(tools, position) : 0, method.place};
}

bool java_thread_name(java_interface tools, char *name, size_t size)
{
    struct java_thread_info info = {0};
    void *this_one = NULL;

    if (JAVA_CALL(tools, GetThreadInfo, this_one, &info) || !info.name)
        return false;
    size_t length = strnlen(info.name, size - 1);
    /* Not in the middle of a character. */
    while (length && (info.name[length] & 0xc0) == 0x80)
        length--;
    *(char *)mempcpy(name, info.name, length) = '\0';
    give_back(tools, info.name);
    return length;
}

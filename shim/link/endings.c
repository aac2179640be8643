/* The ways in which a process ends without running exit handlers. Each is marked in the trace, so that a
 * missing mark means a death. */
#include <alloca.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "loaded/symbols.h"
#include "parameters.h"
#include "record/recorder.h"

#pragma GCC visibility push(default)

#define REAL(name)                                                                                           \
    ({                                                                                                       \
        static void *real;                                                                                   \
        (__typeof__(name) *)find_in_libc(&real, #name);                                                      \
    })

#define ENDS(name)                                                                                           \
    void name(int status)                                                                                    \
    {                                                                                                        \
        recorder_end(END_EXITED, status & 0xff);                                                             \
        REAL(name)(status);                                                                                  \
        __builtin_unreachable();                                                                             \
    }

ENDS(_exit)
ENDS(_Exit)
ENDS(quick_exit)

/* If one of these returns, it has failed, or is daemon() in the new child, which has no recorder yet. */
#define MAY_END(name, end, ...)                                                                              \
    int name(PARAMETERS(__VA_ARGS__))                                                                        \
    {                                                                                                        \
        recorder_end(end, 0);                                                                                \
        int result = REAL(name)(ARGUMENTS(__VA_ARGS__));                                                     \
        recorder_end(END_OPEN, 0);                                                                           \
        return result;                                                                                       \
    }

MAY_END(daemon, END_EXITED, int, int)
MAY_END(execv, END_EXEC, const char *, char *const *)
MAY_END(execvp, END_EXEC, const char *, char *const *)
MAY_END(execve, END_EXEC, const char *, char *const *, char *const *)
MAY_END(execvpe, END_EXEC, const char *, char *const *, char *const *)
MAY_END(fexecve, END_EXEC, int, char *const *, char *const *)
MAY_END(execveat, END_EXEC, int, const char *, char *const *, char *const *, int)

/* libc's list forms call its execve directly, past the wrappers above. `finish` sees `vector` and `list`. */
#define EXEC_LIST(name, finish)                                                                              \
    int name(const char *path, const char *first, ...)                                                       \
    {                                                                                                        \
        va_list list;                                                                                        \
        size_t count = 1;                                                                                    \
        va_start(list, first);                                                                               \
        for (const char *next = first; next; count++)                                                        \
            next = va_arg(list, const char *);                                                               \
        va_end(list);                                                                                        \
        char **vector = alloca(count * sizeof *vector);                                                      \
        vector[0] = (char *)first;                                                                           \
        va_start(list, first);                                                                               \
        for (size_t i = 1; i < count; i++)                                                                   \
            vector[i] = va_arg(list, char *);                                                                \
        int result = (finish);                                                                               \
        va_end(list);                                                                                        \
        return result;                                                                                       \
    }

EXEC_LIST(execl, execv(path, vector))
EXEC_LIST(execlp, execvp(path, vector))
EXEC_LIST(execle, execve(path, vector, va_arg(list, char *const *)))

/* The gputrace command. */
#ifndef SHIM_CLI_H
#define SHIM_CLI_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "gputrace/format.h"

/* As env(1) has them. */
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Prints one line on stderr, formatted as by printf, and returns EXIT_OWN_FAILURE. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Does the same to say that `typed` is no known `what`, such as an option. `known` lists those that are, and
 * ends in NULL. */
int complain_of_unknown(const char *what, const char *typed, const char *const *known);

/* Returns the value of the option at `(*argv)[0]` and steps over it, if it is `name VALUE` or `name=VALUE`. A
 * missing value is "". For another option it returns NULL. */
const char *option_value(char ***argv, const char *name);

/* Does `gputrace run`, and returns the exit status. `argv` begins after the command's name. */
int command_run(char **argv);

/* Becomes gputrace-attach. After --help or a failure it returns the exit status. `argv` begins with the
 * command's name. */
int command_attach(char **argv);

/* paths.c */

/* Sets `path` to the shim that belongs to this program. Returns 0, or an exit status after complaining. */
int find_shim(char path[PATH_MAX]);

/* Prints the shim's path, and returns the exit status. */
int print_shim(void);

/* Prints the folder that holds gputrace.h, and returns the exit status. */
int print_include(void);

/* launch.c */

/* Sets `path` to the file `name` in one of `folders`, which are relative to this program and end in NULL.
 * Returns whether there is one. */
bool find_beside(const char *name, const char *const *folders, char path[PATH_MAX]);

struct ending {
    pid_t pid;
    int status;    /* as a shell would give it */
    int signal;    /* that killed the program, or 0 */
    uint64_t time; /* CLOCK_MONOTONIC */
};

/* Runs a program with our terminal and signals, and returns how it ended. With `prepare`, calls that in the
 * child first. */
struct ending launch(char *const *argv, void (*prepare)(void *), void *argument);

/* Returns what a trace's header calls this ending. */
static inline enum process_end end_of(const struct ending *ending)
{
    return ending->signal ? END_DIED : END_EXITED;
}

/* Returns the exit status for a trace's header, where a signal is negative. */
static inline int status_in_trace(const struct ending *ending)
{
    return ending->signal ? -ending->signal : ending->status;
}

/* finish.c: of the traces at `paths`, finishes those that the launched program itself left open. */
void finish_traces(char *const *paths, size_t count, const struct ending *ending);

/* last_line.c: says that `program` failed, after a report that was made with `options`. */
void tell_of_failure(const char *program, const struct ending *ending, char *const *options, size_t count);

/* traceable.c: returns why the loader will not preload into this program, or NULL. */
const char *why_untraceable(const char *program);

#endif

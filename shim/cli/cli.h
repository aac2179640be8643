/* The gputrace command. */
#ifndef SHIM_CLI_H
#define SHIM_CLI_H

#include <limits.h>
#include <stdbool.h>

/* As env(1) has them. */
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* One line on stderr. Returns EXIT_OWN_FAILURE. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* `known` ends in NULL. */
int complain_of_unknown(const char *what, const char *typed, const char *const *known);

/* The value of the option at `(*argv)[0]` if it is `name`, given as `name VALUE` or `name=VALUE`; steps over
 * it. A missing value is "". */
const char *option_value(char ***argv, const char *name);

/* `argv` begins after the command's name. */
int command_run(char **argv);
/* `argv` begins with the command's name. */
int command_attach(char **argv);

/* launch.c */

/* A file installed with this program, in `folders` relative to it; `folders` ends in NULL. */
bool find_beside(const char *name, const char *const *folders, char path[PATH_MAX]);
/* Runs a program with our terminal and signals, and returns its status as a shell would. With `prepare`,
 * calls that in the child first. */
int launch(char *const *argv, void (*prepare)(void *), void *argument, bool *killed);

/* traceable.c: why the loader will not preload into this program, or NULL. */
const char *why_untraceable(const char *program);

#endif

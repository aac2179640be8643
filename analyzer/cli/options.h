/* The command line of gputrace-report. */
#ifndef ANALYZER_OPTIONS_H
#define ANALYZER_OPTIONS_H

#include "gate/verdict.h"

/* Which options a command takes, beyond the common ones. */
enum option_group {
    FOR_ALL = 1,
    FOR_SELECTING = 2,
    FOR_GATE = 4,
    FOR_BASELINE = 8,
    FOR_PAGE = 16,
    FOR_EXPORT = 32,
};

struct options;

struct command {
    const char *name;
    int (*run)(const struct options *options);
    unsigned detectors;
    unsigned groups;
    const char *formats; /* separated by |, the default first */
    const char *operands, *purpose, *examples;
};

struct options {
    const struct command *command;
    char **traces; /* ends in NULL */
    const char *format, *output, *write_baseline, *measure;
    struct analysis_options analysis;
    struct gate_options gate;
    uint64_t run;
    bool generate_suppressions, only_validate, no_source;
};

/* Returns -1 to go on, or the exit status if that is all: help was asked for, or the usage is wrong. */
int options_parse(struct options *options, const struct command *commands, int argc, char **argv);
void options_clear(struct options *options);

/* One line on stderr. Returns STATUS_ERROR. */
int complain(const char *format, ...) G_GNUC_PRINTF(1, 2);

#endif

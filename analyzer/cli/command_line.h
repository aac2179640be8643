/* Reads the arguments of gputrace-report, and answers --help. */
#ifndef ANALYZER_COMMAND_LINE_H
#define ANALYZER_COMMAND_LINE_H

#include "cli/commands.h"

enum {
    GO_ON = -1,
};

/* Fills `options` from the arguments. The last of `commands` has no name. Returns GO_ON, or the exit status
 * if there is no more to do, because help was asked for or the usage is wrong. */
int command_line_read(struct options *options, const struct command *commands, int argc, char **argv);

#endif

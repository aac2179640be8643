#ifndef ANALYZER_COMMANDS_H
#define ANALYZER_COMMANDS_H

#include "cli/options.h"

/* Opens the traces, ready to be replayed. NULL after a complaint. */
struct analysis *open_analysis(const struct options *options, char *const *traces, unsigned detectors);
/* Replays them and collects the findings. False after a complaint, with the analysis freed. */
bool replay_analysis(struct analysis *analysis);
/* For outputs that have no place for them. */
void print_warnings(const struct job *job);

int run_summary(const struct options *options);
int run_dump(const struct options *options);
int run_pack(const struct options *options);

/* gate_commands.c */
int run_detectors(const struct options *options);
int run_diff(const struct options *options);

/* picture_commands.c and top_command.c */
int run_html(const struct options *options);
int run_export(const struct options *options);
int run_top(const struct options *options);

#endif

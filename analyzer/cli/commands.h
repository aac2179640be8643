/* What a command is, and the functions that run them. main.c has their table. */
#ifndef ANALYZER_COMMANDS_H
#define ANALYZER_COMMANDS_H

#include "cli/complain.h"
#include "cli/formats.h"
#include "cli/options.h"

struct command {
    const char *name;
    int (*run)(const struct options *options);
    const struct format *formats;
    const struct detector *const *detectors; /* ends in NULL; NULL if it judges nothing */
    bool takes[OPTION_GROUP_COUNT];          /* besides FOR_ALL */
    const char *operands, *purpose;
    const char *examples; /* arguments, one example a line */
};

/* Opens `traces` with the command's detectors, ready to be replayed. Returns NULL after a complaint. */
struct analysis *open_analysis(const struct options *options, char *const *traces);
/* Allows it if stderr is a terminal, but not in a pipeline, where a pager may own that terminal. */
void allow_progress_bar(void);
/* Replays the traces and collects the findings. Returns false after a complaint, with the analysis freed. */
bool replay_analysis(struct analysis *analysis);
/* Returns whether the events so far have the device that --device names, if any. It complains if not. */
bool has_selected_device(const struct analysis *analysis);
/* Prints the job's warnings on stderr, for outputs that have no place for them. */
void print_warnings(const struct job *job);
/* Returns once there is something at `path`. A program writes its trace only at its first GPU call. */
void wait_for_trace(const char *path);

/* Each of these runs one command with its options, and returns the exit status. */
int run_summary(const struct options *options);
int run_dump(const struct options *options);
int run_pack(const struct options *options);
int run_detectors(const struct options *options);
int run_diff(const struct options *options);
int run_merge(const struct options *options);
int run_html(const struct options *options);
int run_export(const struct options *options);
int run_metrics(const struct options *options);
int run_top(const struct options *options);
int run_meter(const struct options *options);

#endif

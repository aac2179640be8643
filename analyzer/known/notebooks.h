/* The frames of IPython and of its cells. */
#ifndef ANALYZER_NOTEBOOKS_H
#define ANALYZER_NOTEBOOKS_H

#include "known/frames.h"

/* If the frame's file stands for one of the job's cells, names the frame after that cell. IPython's own
 * frames are not the user's, wherever it is installed. */
void name_notebook_frame(struct symbol *symbol, struct job *job);

/* Whether a notebook's cell made the call. */
bool is_run_by_cell(const GArray *frames);

/* Whether that cell was run more than once. */
bool is_in_rerun_cell(const GArray *frames);

/* Returns how often it is known to have run, which is 0 without the extension. */
unsigned count_runs_of_cell(const GArray *frames);

/* Whether the cell's line is its last and an expression, whose value the notebook shows and keeps. */
bool is_shown_by_cell(const GArray *frames);

/* Drops the frames by which IPython came to run the cell: they say nothing of the user's code, and differ
 * from one run of a cell to the next. Code that %time runs is given its place in the cell. */
void keep_to_cell(GArray *frames);

#endif

/* The text of source files, for showing beside a frame. */
#ifndef ANALYZER_SOURCE_TEXT_H
#define ANALYZER_SOURCE_TEXT_H

#include "read/job.h"

struct source_text {
    char **lines;
    guint count;
    bool was_edited; /* since the run began, so that its lines may have moved */
};

/* Returns the text of the file at `path`, which is looked for below `sysroot` first unless that is NULL. It
 * has no lines if the file cannot be read, or is not named like source code. */
struct source_text *source_text_read(const struct job *job, const char *sysroot, const char *path);
/* Returns the text of a notebook's cell, which the trace holds. */
struct source_text *source_text_of_cell(const struct cell *cell);
void source_text_free(struct source_text *text);

#endif

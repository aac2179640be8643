/* Stacks to functions and lines. Work is done on first use, so only the stacks that are shown cost anything.
 */
#ifndef ANALYZER_SYMBOLS_H
#define ANALYZER_SYMBOLS_H

#include "known/frames.h"
#include "known/python_flow.h"
#include "symbols/source_text.h"

struct symbols;

/* Binaries are looked for below `sysroot` first. Frames that match a pattern in `libraries` are not the
 * user's own. Either may be NULL. */
struct symbols *symbols_new(struct job *job, const char *sysroot, GPtrArray *libraries);
/* Frees them with every array that they have returned, but not the job. */
void symbols_free(struct symbols *symbols);
/* Returns the job that they were made for. */
struct job *symbols_job(const struct symbols *symbols);

/* A GArray of struct symbol, innermost first, with inlined calls as frames of their own. */
const GArray *symbols_of(struct symbols *symbols, uint32_t stack);
/* The same for one frame. Only symbols_of() has the last word on which frames are the user's. */
const GArray *symbols_at(struct symbols *symbols, const struct frame *frame);
/* Adds a stack whose frames have their names already, as those in a report do, and returns its id. It takes
 * the array over. The job must have no trace. */
uint32_t symbols_add_stack(struct symbols *symbols, GArray *frames, bool cut);

/* Returns the text of the frame's file, or NULL if that cannot be read or lacks the frame's line. */
const struct source_text *symbols_source(struct symbols *symbols, const struct symbol *symbol);
/* Returns the text of a Python frame of the user's own, or NULL if that is not known as it was in the run. */
const char *symbols_python_line(struct symbols *symbols, const struct symbol *symbol);
/* The same for the innermost frame of the user's own among `frames`, which may be empty. */
const char *symbols_users_python_line(struct symbols *symbols, const GArray *frames);
/* Returns the reading of that frame's source, or NULL in the same cases. */
struct python_flow *symbols_python_flow(struct symbols *symbols, const struct symbol *symbol);

/* One id for all stacks that read the same: unrolled loops, and copies of a program at several paths. */
uint32_t symbols_canonical(struct symbols *symbols, uint32_t stack);

/* "function (file:line)" for the innermost user frame, as far as those are known. */
char *symbols_describe(struct symbols *symbols, uint32_t stack);
/* For lists of sites, which often share an allocating helper. */
char *symbols_describe_with_caller(struct symbols *symbols, uint32_t stack);
/* Returns "file:line", "cell 3, line 2" or "module+0xoffset". A file below the current folder is named from
 * there. */
char *symbol_location(const struct symbol *symbol);

#endif

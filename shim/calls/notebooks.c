/* What the notebook extension in python/gputrace/notebook/ calls through ctypes. */
#include <errno.h>

#include "record/definitions.h"
#include "record/side_stack.h"

struct cell {
    struct recorder *recorder;
    const char *file, *text;
    unsigned number, run;
};

static void write_cell(void *argument)
{
    const struct cell *cell = argument;

    define_cell(cell->recorder, cell->file, cell->number, cell->run, cell->text);
}

#pragma GCC visibility push(default)

/* Keeps a cell's text in the trace, since its file does not exist. See define_cell(). */
void gputrace_notebook_cell(const char *file, unsigned number, unsigned run, const char *text)
{
    int error = errno;
    struct cell cell = {recorder_get(), file, text, number, run};

    if (cell.recorder && file && text)
        run_on_side_stack(write_cell, &cell);
    errno = error;
}

/* Returns the path of this process's trace, which this begins if need be, or NULL if it can have none. */
const char *gputrace_notebook_trace(void)
{
    const struct recorder *recorder = recorder_get();

    return recorder && recorder->output.file.path[0] ? recorder->output.file.path : NULL;
}

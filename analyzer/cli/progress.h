/* A bar on stderr while a long replay runs. */
#ifndef ANALYZER_PROGRESS_H
#define ANALYZER_PROGRESS_H

#include "model/model.h"

/* Does nothing unless stderr is a terminal, and nothing in a pipeline, where a pager may own that terminal.
 */
void progress_watch(struct model *model);

#endif

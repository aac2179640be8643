#ifndef ANALYZER_PACK_H
#define ANALYZER_PACK_H

#include <stdio.h>

#include "detect/analysis.h"

/* Writes every process's trace, its ring and the names of its frames as one file. The job has been replayed.
 */
bool render_pack(FILE *out, struct analysis *analysis);

#endif

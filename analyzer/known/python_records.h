/* Whether the results of two Python statements go into one record. A job that is killed frees nothing, and so
 * only its source shows that one container keeps both. */
#ifndef ANALYZER_PYTHON_RECORDS_H
#define ANALYZER_PYTHON_RECORDS_H

#include <glib.h>
#include <stdbool.h>

/* Returns whether two lines of one function each assign a variable, and a later statement stores both in a
 * container. The second line may be that statement itself. `all` has the source's struct statements. */
bool python_are_stored_together(const GArray *all, guint line, guint other_line);

#endif

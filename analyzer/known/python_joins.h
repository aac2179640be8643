/* Whether the result of a Python statement is gathered in a list that is then joined. A job that is killed in
 * the middle of its evaluation has not reached the join, and only its source says that it would have. */
#ifndef ANALYZER_PYTHON_JOINS_H
#define ANALYZER_PYTHON_JOINS_H

#include <glib.h>

enum destination {
    DESTINATION_UNKNOWN,
    DESTINATION_CALLER, /* its function returns it */
    DESTINATION_JOIN, /* a loop appends it to one list, and a call such as cat() takes that after the loop */
};

/* Returns where the very object that `line` computes goes. `all` has the source's struct statements. */
enum destination python_destination(const GArray *all, guint line);

#endif

/* A vendor library's handle is many blocks, events and streams, all made by one call. */
#ifndef ANALYZER_HANDLES_H
#define ANALYZER_HANDLES_H

#include "detect/survivors.h"

/* Returns one struct survivor for each handle that `paths` made, which are all the paths beneath one call of
 * the user's. Handles that the program destroyed after its work count only `with_destroyed`. */
GPtrArray *handles_among(const GPtrArray *paths, bool with_destroyed);

#endif

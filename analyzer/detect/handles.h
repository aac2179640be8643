/* A vendor library's handle is many blocks, events and streams, all made by one call. */
#ifndef ANALYZER_HANDLES_H
#define ANALYZER_HANDLES_H

#include "detect/survivors.h"

/* Returns one survivor for each handle that `paths` made, which are all the paths beneath one call
 * of the user's. Handles that the program destroyed after its work count only `with_destroyed`. */
survivor_list *handles_among(const GPtrArray *paths, bool with_destroyed);

/* Whether these are too many plans, of too few sizes, to be a cache by shape, even with no work between them.
 */
bool handles_are_many_alike(const survivor_list *handles);

/* Whether the path's blocks or objects belong to a handle. */
bool is_part_of_handle(const struct path *path);

/* Whether the path only adds to handles that another line has made and left. That line tells of any leak.
 * `all` has every path. */
bool adds_to_known_handles(const struct path *path, const GPtrArray *all);

#endif

/* Users of JAX, TensorFlow and CuPy commonly log each step's loss as an array, since reading it would wait
 * for the device. Such an array keeps no graph, and takes so little that its growth is only worth a note. One
 * call often returns it together with the weights, which must not be taken for a part of that growth. */
#ifndef ANALYZER_NUMBERS_H
#define ANALYZER_NUMBERS_H

#include "detect/survivors.h"

/* Marks those of `paths` whose survivors are such numbers. Where most of a path's are, they move to a new
 * path at the end of `paths`. */
void paths_set_numbers_apart(GPtrArray *paths);

#endif

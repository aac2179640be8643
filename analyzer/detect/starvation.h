/* A leak stops growing once it has filled the device, and a service may catch each error and go on for long.
 */
#ifndef ANALYZER_STARVATION_H
#define ANALYZER_STARVATION_H

#include "detect/run.h"

/* If the requests of the run's loop began to fail as its growth stopped or slowed, and went on failing, this
 * returns how many of its blocks came before the first failure. Otherwise it returns 0. */
guint count_before_starvation(struct run run);

#endif

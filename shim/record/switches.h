/* The environment variables that change how a library allocates. The trace keeps their values, so that a
 * report does not advise a switch that is already set. */
#ifndef SHIM_SWITCHES_H
#define SHIM_SWITCHES_H

struct recorder;

/* Writes a record for each known switch in `environment`, which is a list like `environ` and may be NULL.
 * No other variable is written, because an environment can hold secrets. Runs on the side stack. */
void define_switches(struct recorder *recorder, char *const *environment);

#endif

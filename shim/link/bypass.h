/* A library loaded with RTLD_DEEPBIND is bound straight to the driver. We cannot follow its calls, but can
 * see that it is, and keep the report from calling the run clean. Both do nothing unless the process records.
 */
#ifndef SHIM_BYPASS_H
#define SHIM_BYPASS_H

/* Leaves a notice if any loaded library is bound past the shim. */
void bypass_check_all(void);

/* Does the same for the library with this dlopen `handle`, which is about to be closed. */
void bypass_check_handle(void *handle);

#endif

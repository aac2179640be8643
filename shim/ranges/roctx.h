/* ROCTx is a library of its own, so the shim stands in for its functions as it does for a driver's. */
#ifndef SHIM_ROCTX_H
#define SHIM_ROCTX_H

/* These are the watchers for a program that finds those functions with dlsym; see link/watchers.h. */
void *roctx_push_found(void *function, const void *caller);
void *roctx_pop_found(void *function, const void *caller);
void *roctx_start_found(void *function, const void *caller);
void *roctx_stop_found(void *function, const void *caller);

#endif

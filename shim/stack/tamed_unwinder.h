/* libunwind, loaded privately and tamed. It is never linked: it exports _Unwind_RaiseException, and would
 * take over the program's C++ exceptions. */
#ifndef SHIM_TAMED_UNWINDER_H
#define SHIM_TAMED_UNWINDER_H

#define UNW_LOCAL_ONLY
#include <libunwind.h>

struct libunwind {
    __typeof__(unw_init_local) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_get_save_loc) *get_location;
    __typeof__(unw_flush_cache) *flush;
    unw_addr_space_t space;
};

/* Runs aside; NULL if the library is not to be had. Use it only with this_thread.unwinding_from set. */
const struct libunwind *libunwind_load(void);
const struct libunwind *libunwind_if_loaded(void);

#endif

/* GPUTRACE_DEVICE_MEMORY and GPUTRACE_FAIL. They are off by default, and when one is on, allocations take a
 * lock. The injector hears the events that the trace gets, and knows an API only by the traits of its kinds.
 */
#ifndef SHIM_INJECT_H
#define SHIM_INJECT_H

#include "record/vocabulary.h"

/* What the injector has decided about one call. It starts as zeros. */
struct admission {
    bool refused;
    bool forced; /* by GPUTRACE_FAIL, whatever room there was */
    uint16_t device;
    uint64_t reserved; /* bytes that are held on that device until the call's outcome is known */
};

/* Returns whether an allocation of `size` bytes with these event flags may go ahead, and if so reserves them.
 */
bool inject_admits(struct admission *admission, uint16_t device, uint64_t size, unsigned flags);

/* Returns whether all the allocations of one run of `plan` fit. If not, `failure` gets the size and the
 * device of the first that does not. */
bool inject_admits_plan(struct admission *admission, uint64_t plan, struct event *failure);

/* Follows `event`, whose handle is of `kind`, and ends the call's reservation. */
void inject_observe(struct admission *admission, const struct event *event, const struct kind *kind);

/* Returns how many more bytes fit on the device. */
uint64_t inject_room(uint16_t device);

/* Ends the reservation of a call that makes no event. */
static inline void inject_cancel(struct admission *admission)
{
    if (admission->reserved)
        inject_observe(admission, &(struct event){.operation = OPERATION_NOTHING}, NULL);
}

#endif

/* GPUTRACE_DEVICE_MEMORY and GPUTRACE_FAIL. Off by default; when on, allocations take a lock. */
#ifndef SHIM_INJECT_H
#define SHIM_INJECT_H

#include "api/call.h"

/* Reserves the bytes, or marks the call as refused. */
bool inject_admits(struct call *call, uint16_t device, uint64_t size, unsigned flags);
/* Follows the live blocks, and settles the call's reservation. */
void inject_observe(struct call *call, const struct event *event);
uint64_t inject_room(uint16_t device);

static inline void inject_cancel(struct call *call)
{
    if (call->reserved)
        inject_observe(call, &(struct event){.operation = OPERATION_NOTHING});
}

#endif

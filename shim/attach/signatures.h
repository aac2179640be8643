/* The functions that get probes, and what to copy for each. They are numbered across all APIs. */
#ifndef ATTACH_SIGNATURES_H
#define ATTACH_SIGNATURES_H

#include "attach/records.h"
#include "calls/probed.h"

struct signature {
    const char *symbol;
    const struct api *api;
    const struct probed_api *probed;
    unsigned index; /* among the API's functions; below its `hook_count` the function has a wrapper */
    unsigned parameter_count;
    struct capture_plan plan;
};

/* Returns what attach knows of `api`, or NULL if the API has no attach.c. */
const struct probed_api *probed_api_of(const struct api *api);

/* Returns how many functions there are. */
unsigned function_count(void);

/* Returns the signature of the function with this number. */
const struct signature *signature_of(unsigned function);

/* Returns the number of the function, or function_count() if `symbol` needs no probe. */
unsigned function_named(const char *symbol);

#endif

/* Describes each kind and call in the trace before the first event that names it. */
#ifndef SHIM_VOCABULARY_H
#define SHIM_VOCABULARY_H

#include "api/calls.h"
#include "api/kinds.h"

/* The recorder in whose trace each has been described. A forked child has another recorder. */
extern struct recorder *kind_described_in[KIND_COUNT] __attribute__((visibility("hidden")));
extern struct recorder *call_described_in[CALL_COUNT] __attribute__((visibility("hidden")));

/* Writes the records of `kind` and `call`, unless the trace has them. */
void vocabulary_describe(struct recorder *recorder, unsigned kind, unsigned call);

/* The same, at the price of two loads when there is nothing to write. */
static inline void vocabulary_require(struct recorder *recorder, unsigned kind, unsigned call)
{
    if (__builtin_expect(__atomic_load_n(&kind_described_in[kind], __ATOMIC_ACQUIRE) != recorder ||
                             __atomic_load_n(&call_described_in[call], __ATOMIC_ACQUIRE) != recorder,
                         0))
        vocabulary_describe(recorder, kind, call);
}

#endif

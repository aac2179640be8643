/* The GPUTRACE_ variables, read at the first GPU call. */
#ifndef SHIM_SETTINGS_H
#define SHIM_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

struct settings {
    bool ready;
    bool injecting;
    bool is_plain; /* ready, and not injecting */
    bool quiet;
    bool ignores_pools;
    bool fail_later_too;
    unsigned depth;
    uint64_t fail_at;       /* 0: never */
    uint64_t device_memory; /* 0: as it is */
    uint64_t max_size;      /* 0: no cap */
    uint64_t keep;          /* 0: the trace is never folded */
    bool has_max_size, has_keep;
    const char *output;
};

extern struct settings shim_settings __attribute__((visibility("hidden")));

/* Keeps the values at load, for programs that clear their environment. */
void settings_remember(void);

/* Reads the variables into shim_settings, unless that has been done. */
void settings_read(void);

/* Returns the settings, which are read at the first call. */
static inline const struct settings *settings(void)
{
    if (__builtin_expect(!__atomic_load_n(&shim_settings.ready, __ATOMIC_ACQUIRE), 0))
        settings_read();
    return &shim_settings;
}

/* Returns whether failures are injected. The usual answer takes one load. */
static inline bool settings_inject(void)
{
    return __builtin_expect(!__atomic_load_n(&shim_settings.is_plain, __ATOMIC_RELAXED), 0) &&
           settings()->injecting;
}

#endif

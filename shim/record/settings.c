#include "record/settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "gputrace/format.h"
#include "gputrace/size.h"
#include "record/message.h"
#include "record/side_stack.h"

struct settings shim_settings = {.depth = 128, .output = "trace.bin"};

/* Returns what follows the number and its blanks, or NULL if there is no number from 1 to `most`. */
static const char *read_count(const char *value, uint64_t most, uint64_t *count)
{
    char *end;

    *count = strtoull(value, &end, 10);
    return *count >= 1 && *count <= most ? end + strspn(end, " \t\r\n") : NULL;
}

static bool read_output(const char *value)
{
    static char output[PATH_MAX];

    if (strlen(value) >= sizeof output)
        return false;
    shim_settings.output = memcpy(output, value, strlen(value) + 1);
    return true;
}

static bool read_device_memory(const char *value)
{
    return parse_size(value, &shim_settings.device_memory) && shim_settings.device_memory;
}

static bool read_max_size(const char *value)
{
    return shim_settings.has_max_size = parse_size(value, &shim_settings.max_size);
}

static bool read_keep(const char *value)
{
    return shim_settings.has_keep = parse_size(value, &shim_settings.keep);
}

static bool read_fail(const char *value)
{
    uint64_t count;
    const char *rest = read_count(value, INT64_MAX, &count);

    if (!rest || (*rest && strcmp(rest, "+") != 0))
        return false;
    shim_settings.fail_at = count;
    shim_settings.fail_later_too = *rest == '+';
    return true;
}

static bool read_depth(const char *value)
{
    uint64_t count;
    const char *rest = read_count(value, STACK_MAX_FRAMES, &count);

    if (!rest || *rest)
        return false;
    shim_settings.depth = (unsigned)count;
    return true;
}

static bool read_quiet(const char *value)
{
    shim_settings.quiet = strcmp(value, "1") == 0;
    return shim_settings.quiet || strcmp(value, "0") == 0;
}

static bool read_pools(const char *value)
{
    shim_settings.ignores_pools = strcmp(value, "0") == 0;
    return shim_settings.ignores_pools || strcmp(value, "1") == 0;
}

/* It must be known before the first GPU call, so ranges/ reads it for itself. */
static bool check_ranges(const char *value)
{
    return strcmp(value, "0") == 0 || strcmp(value, "1") == 0;
}

static struct variable {
    const char *name;
    bool (*read)(const char *value);
    const char *expected;
    const char *at_load;
} variables[] = {
    {"GPUTRACE_OUTPUT", read_output, "a shorter path", NULL},
    {"GPUTRACE_DEVICE_MEMORY", read_device_memory, "a size " SIZE_EXAMPLES, NULL},
    {"GPUTRACE_MAX_SIZE", read_max_size, "0, or a size " SIZE_EXAMPLES, NULL},
    {"GPUTRACE_KEEP", read_keep, "0, or a size " SIZE_EXAMPLES, NULL},
    {"GPUTRACE_FAIL", read_fail, "N or N+, counting from 1", NULL},
    {"GPUTRACE_DEPTH", read_depth, "a number from 1 to 1024", NULL},
    {"GPUTRACE_QUIET", read_quiet, "0 or 1", NULL},
    {"GPUTRACE_POOLS", read_pools, "0 or 1", NULL},
    {"GPUTRACE_RANGES", check_ranges, "0 or 1", NULL},
    {0},
};

void settings_remember(void)
{
    for (struct variable *variable = variables; variable->name; variable++)
        variable->at_load = secure_getenv(variable->name);
}

static void read_all(void)
{
    for (struct variable *variable = variables; variable->name; variable++) {
        const char *value = secure_getenv(variable->name) ?: variable->at_load;
        if (value && *value && !variable->read(value))
            message("ignoring %s=\"%.200s\": expected %s", variable->name, value, variable->expected);
    }
    if (!shim_settings.has_keep && !shim_settings.has_max_size)
        shim_settings.keep = 4ULL << 30;
    shim_settings.injecting = shim_settings.device_memory || shim_settings.fail_at;
    __atomic_store_n(&shim_settings.is_plain, !shim_settings.injecting, __ATOMIC_RELAXED);
    __atomic_store_n(&shim_settings.ready, true, __ATOMIC_RELEASE);
}

static void read_once(void *once)
{
    run_once(once, read_all);
}

void settings_read(void)
{
    static pid_t once;

    run_on_side_stack(read_once, &once);
}

#include "ranges/roctx.h"

#include "loaded/objects.h"
#include "pools/original.h"
#include "ranges/ranges.h"

/* A program's own stub of one of these functions may bring a call past us a second time. */
static __thread bool is_forwarding;

static const struct range_key stack = {STACK_OF_ROCTX, false};

/* Returns whether this call is the one to record. If so, call leave() after the real function. */
static bool enter(void)
{
    if (is_forwarding || !ranges_are_followed())
        return false;
    return is_forwarding = true;
}

static void leave(void)
{
    is_forwarding = false;
}

/* In these four, `real` is NULL only if the program has a weak reference and no library. */

static int push(int (*real)(const char *), const char *text)
{
    bool records = enter();
    int result = real ? real(text) : 0;

    if (records) {
        leave();
        range_begin(stack, range_name_of(text));
    }
    return result;
}

static int pop(int (*real)(void))
{
    bool records = enter();
    int result = real ? real() : 0;

    if (records) {
        leave();
        range_end(stack);
    }
    return result;
}

static uint64_t start(uint64_t (*real)(const char *), const char *text)
{
    bool records = enter();
    uint64_t id = real ? real(text) : 0;

    if (records) {
        leave();
        range_begin((struct range_key){ROCTX_ID_BIT | id, true}, range_name_of(text));
    }
    return id;
}

static void stop(void (*real)(uint64_t), uint64_t id)
{
    bool records = enter();

    if (real)
        real(id);
    if (records) {
        leave();
        range_end((struct range_key){ROCTX_ID_BIT | id, true});
    }
}

/* Remembers the first library's function, and returns whether `function` is that one. */
static bool adopt(void **known, void *function)
{
    void *first = NULL;

    return ranges_are_followed() && !is_shim_address((uintptr_t)function) &&
           (__atomic_compare_exchange_n(known, &first, function, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
            first == function);
}

/* Makes the export of `symbol`, and its watcher with the entry point that it hands out. The export has only
 * hidden versions, so dlsym does not find it. libroctx64's callers ask for the second, and rocprofiler-sdk's
 * for none. */
#define STAND_IN(symbol, action, type, parameter, ...)                                                       \
    __attribute__((visibility("default"))) type symbol##_0(parameter)                                        \
    {                                                                                                        \
        static struct original original;                                                                     \
        return action(original_for(&original, #symbol, __builtin_return_address(0)), ##__VA_ARGS__);         \
    }                                                                                                        \
    __asm__(".symver " #symbol "_0, " #symbol "@GPUTRACE");                                                  \
    __asm__(".symver " #symbol "_0, " #symbol "@ROCTX_4.1");                                                 \
    static void *found_##action;                                                                             \
    static type symbol##_1(parameter)                                                                        \
    {                                                                                                        \
        return action(__atomic_load_n(&found_##action, __ATOMIC_RELAXED), ##__VA_ARGS__);                    \
    }                                                                                                        \
    void *roctx_##action##_found(void *function, const void *caller)                                         \
    {                                                                                                        \
        (void)caller;                                                                                        \
        return adopt(&found_##action, function) ? symbol##_1 : NULL;                                         \
    }

STAND_IN(roctxRangePushA, push, int, const char *text, text)
STAND_IN(roctxRangePop, pop, int, void)
STAND_IN(roctxRangeStartA, start, uint64_t, const char *text, text)
STAND_IN(roctxRangeStop, stop, void, uint64_t id, id)

/* Makes an API's hooks and entry points. The API's api.c includes this once, after it has defined:
 *
 *   API_SYMBOLS                          the file with its rows
 *   API_KINDS                            its array of struct kind, whose first element is empty
 *   WITHOUT_DRIVER(type, last_argument)  what a call returns if no library has its symbol
 *
 * It then puts API_HOOKS in its struct api. Each row is, or expands to:
 *
 *   HOOK(symbol, call, layer, exports, version, implementation, return type, parameter types...)
 *
 * `call` is the name that reports give it, and `layer` is an enum layer. `exports` is UNVERSIONED, VERSIONED
 * for a symbol with the string `version`, or PER_RELEASE for one with the versions RELEASE_1 to RELEASE_3.
 * `implementation` takes a struct call and then the symbol's own arguments.
 *
 * Exports carry a non-default symbol version. That binds linked callers, yet hides the name from dlsym, so a
 * program that probes for a driver does not find one in the shim. Callers with no version bind to the first
 * version in link/exports.map. */
#include "calls/call.h"

enum hook_index {
#define HOOK(symbol, ...) HOOK_##symbol,
#include API_SYMBOLS
#undef HOOK
    HOOK_COUNT
};

#define IS_PER_RELEASE_UNVERSIONED false
#define IS_PER_RELEASE_VERSIONED false
#define IS_PER_RELEASE_PER_RELEASE true

static struct hook hooks[HOOK_COUNT] = {
#define HOOK(symbol_, call_, layer, exports, ...)                                                            \
    {.call.name = #call_, .symbol = #symbol_, .is_per_release = IS_PER_RELEASE_##exports},
#include API_SYMBOLS
#undef HOOK
};

/* Only a weak reference reaches an entry point that has no library behind it. The cleanup ends the call after
 * the implementation has returned, whether or not that returns a value. */
#define BODY(symbol, layer, implementation, type, ...)                                                       \
    static __attribute__((noinline))                                                                         \
    type symbol##_body(PARAMETERS(__VA_ARGS__), unsigned entry, void *const *frame)                          \
    {                                                                                                        \
        struct call call;                                                                                    \
        if (!call_begin(&call, hooks, HOOK_##symbol, API_KINDS, layer, entry, frame)) {                      \
            if (call.real)                                                                                   \
                return ((type(*)(__VA_ARGS__))call.real)(ARGUMENTS(__VA_ARGS__));                            \
            return WITHOUT_DRIVER(type, argument_1);                                                         \
        }                                                                                                    \
        struct call *const begun __attribute__((cleanup(call_end))) = &call;                                 \
        return implementation(begun, ARGUMENTS(__VA_ARGS__));                                                \
    }

/* An entry point only names itself and its caller's frame, and leaves the work to the symbol's one body. */
#define ENTRY(linkage, symbol, entry, type, ...)                                                             \
    linkage type symbol##_##entry(PARAMETERS(__VA_ARGS__))                                                   \
    {                                                                                                        \
        return symbol##_body(ARGUMENTS(__VA_ARGS__), entry, __builtin_frame_address(0));                     \
    }

#define VISIBLE __attribute__((visibility("default")))
#define EXPORT(symbol, entry, version) __asm__(".symver " #symbol "_" #entry ", " #symbol "@" version);

// clang-format off
#define RELEASE_LINKAGE_UNVERSIONED static
#define RELEASE_LINKAGE_VERSIONED static
#define RELEASE_LINKAGE_PER_RELEASE VISIBLE

#define EXPORTS_UNVERSIONED(symbol, version)
#define EXPORTS_VERSIONED(symbol, version) EXPORT(symbol, 0, version)
#define EXPORTS_PER_RELEASE(symbol, version) \
    EXPORT(symbol, 1, RELEASE_1) EXPORT(symbol, 2, RELEASE_2) EXPORT(symbol, 3, RELEASE_3)

#define HOOK(symbol, call, layer, exports, version, implementation, ...) \
    _Static_assert(sizeof #symbol <= NAME_BYTES && sizeof #call <= NAME_BYTES, #symbol " is too long"); \
    BODY(symbol, layer, implementation, __VA_ARGS__) \
    ENTRY(VISIBLE, symbol, 0, __VA_ARGS__) \
    ENTRY(RELEASE_LINKAGE_##exports, symbol, 1, __VA_ARGS__) \
    ENTRY(RELEASE_LINKAGE_##exports, symbol, 2, __VA_ARGS__) \
    ENTRY(RELEASE_LINKAGE_##exports, symbol, 3, __VA_ARGS__) \
    ENTRY(static, symbol, 4, __VA_ARGS__) \
    ENTRY(static, symbol, 5, __VA_ARGS__) \
    ENTRY(static, symbol, 6, __VA_ARGS__) \
    ENTRY(static, symbol, 7, __VA_ARGS__) \
    EXPORT(symbol, 0, "GPUTRACE") \
    EXPORTS_##exports(symbol, version)
// clang-format on
#include API_SYMBOLS
#undef HOOK

/* Code, not a table: a thousand pointers to relocate would be paid by every process at start-up. */
static void *entry_point(unsigned hook, unsigned entry)
{
    switch ((enum hook_index)hook) {
#define HOOK(symbol, ...)                                                                                    \
    case HOOK_##symbol:                                                                                      \
        return (void *[ENTRY_COUNT]){NULL,       symbol##_1, symbol##_2, symbol##_3,                         \
                                     symbol##_4, symbol##_5, symbol##_6, symbol##_7}[entry];
#include API_SYMBOLS
#undef HOOK
    default:
        return NULL;
    }
}

#define API_HOOKS .hooks = hooks, .hook_count = HOOK_COUNT, .entry_point = entry_point

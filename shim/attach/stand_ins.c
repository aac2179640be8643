/* The rest of what the wrappers link to. Attach changes nothing in its target, so it injects no failure and
 * substitutes no function. */
#include "inject/inject.h"
#include "link/elf_symbol.h"
#include "record/definitions.h"
#include "record/message.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

const struct hook_description hooks[HOOK_COUNT] = {
#define DRIVER(symbol, call, since, ...) {#symbol, CALL_##call, since, LAYER_DRIVER},
#define RUNTIME(symbol, call, ...) {#symbol, CALL_##call, 0, LAYER_RUNTIME},
#define OPENCL(symbol, ...) {#symbol, CALL_##symbol, 0, LAYER_OPENCL},
#include "api/symbols.def"
};

void *hook_reals[HOOK_COUNT][ENTRY_COUNT];

enum hook hook_named(const char *symbol)
{
    return HOOK_COUNT;
}

void *hook_own_function(enum hook hook, const void *caller)
{
    return NULL;
}

void *hook_substitute(enum hook hook, void *real)
{
    return real;
}

bool object_containing(const void *address, struct loaded_object *object)
{
    return false;
}

void *object_address_of(const struct loaded_object *object, const char *name)
{
    return NULL;
}

bool inject_admits(struct call *call, uint16_t device, uint64_t size, unsigned flags)
{
    return true;
}

void inject_observe(struct call *call, const struct event *event)
{
}

uint64_t inject_room(uint16_t device)
{
    return UINT64_MAX;
}

bool process_is_exiting(void)
{
    return false;
}

void recorder_notice(bool blind, const char *text)
{
    message("%s", text);
    define_notice(recorder_get(), blind, text);
}

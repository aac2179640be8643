/* What the wrappers need of link/, loaded/ and the traced process's life. Attach changes nothing in its
 * target, so it substitutes no function, and it has none of the target's libraries to ask. */
#include "attach/signatures.h"
#include "link/hooks.h"
#include "loaded/segments.h"
#include "loaded/symbols.h"
#include "record/definitions.h"
#include "record/message.h"
#include "stack/exiting.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

unsigned helper_generation = 1;

void *helper_find(struct helper *helper)
{
    for (const struct api *const *api = apis; *api && !helper->address; api++) {
        const struct probed_api *probed = probed_api_of(*api);
        if (probed && probed->answerer)
            helper->address = probed->answerer(helper->symbol);
    }
    helper->generation = helper_generation;
    return helper->address;
}

struct hook *hook_named(const char *symbol)
{
    return NULL;
}

const struct api *hook_api(const struct hook *hook)
{
    return NULL;
}

void *hook_own_function(const struct hook *hook, const void *caller)
{
    return NULL;
}

const void *implementing_callers[KNOWN_CALLERS];

bool hook_examine_caller(const struct hook *hook, const void *caller)
{
    return true;
}

void *hook_substitute(struct hook *hook, void *real)
{
    return real;
}

bool object_containing(const void *address, struct loaded_object *object)
{
    return false;
}

const ElfW(Sym) *object_find(const struct loaded_object *object, const char *name, const char *version)
{
    return NULL;
}

void *object_address_of(const struct loaded_object *object, const char *name)
{
    return NULL;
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

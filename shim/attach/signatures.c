/* Works out from each API's parameter types where each argument is, and what it points to. */
#include "attach/signatures.h"

#include <glib.h>

enum {
    /* The ABI passes anything larger on the stack. */
    LARGEST_IN_REGISTERS = 16,
};

#define API(name) extern const struct probed_api name##_probed __attribute__((weak));
#include "apis/table.def"
#undef API

/* In the order of `apis`. */
static const struct probed_api *const probed_apis[] = {
#define API(name) &name##_probed,
#include "apis/table.def"
};

static struct signature signatures[MOST_FUNCTIONS];
static unsigned signature_count;

const struct probed_api *probed_api_of(const struct api *api)
{
    for (size_t i = 0; i < G_N_ELEMENTS(probed_apis); i++)
        if (apis[i] == api)
            return probed_apis[i];
    return NULL;
}

static struct signature derive(const struct api *api, const struct probed_api *probed, unsigned index)
{
    const struct probed_function *function = &probed->functions[index];
    struct signature signature = {function->symbol, api, probed, index,
                                  .plan.wants_stack = index < api->hook_count};
    struct capture_plan *plan = &signature.plan;
    unsigned next_register = 0, next_on_stack = REGISTER_WORDS, offset = 0;

    for (const struct parameter *parameter = function->parameters; parameter->size; parameter++) {
        bool in_register = parameter->size <= LARGEST_IN_REGISTERS && next_register < REGISTER_WORDS;
        bool is_array = parameter->pointee_bytes == HANDLE_ARRAY;
        unsigned *next = in_register ? &next_register : &next_on_stack, word = *next;
        unsigned bytes = is_array ? MOST_POINTEE_BYTES : parameter->pointee_bytes;

        *next += (parameter->size + 7) / 8;
        signature.parameter_count++;
        if (!bytes)
            continue;
        g_assert(plan->pointee_count < MOST_POINTEES && offset <= MOST_POINTEE_OFFSET &&
                 bytes <= MOST_POINTEE_BYTES);
        plan->pointees[plan->pointee_count++] = (struct pointee){word, offset, bytes, is_array};
        offset += (bytes + 7) / 8 * 8;
    }
    g_assert(next_on_stack <= ARGUMENT_WORDS);
    return signature;
}

__attribute__((constructor)) static void derive_all(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(probed_apis); i++) {
        for (unsigned index = 0; probed_apis[i] && index < probed_apis[i]->function_count; index++) {
            g_assert(signature_count < MOST_FUNCTIONS);
            signatures[signature_count++] = derive(apis[i], probed_apis[i], index);
        }
    }
}

unsigned function_count(void)
{
    return signature_count;
}

const struct signature *signature_of(unsigned function)
{
    return &signatures[function];
}

static bool needs_probe(const struct signature *signature)
{
    const char *const *unprobed = signature->probed->unprobed_calls;

    return !unprobed || signature->index >= signature->api->hook_count ||
           !g_strv_contains(unprobed, signature->api->hooks[signature->index].call.name);
}

unsigned function_named(const char *symbol)
{
    for (unsigned function = 0; function < signature_count; function++)
        if (strcmp(signatures[function].symbol, symbol) == 0 && needs_probe(&signatures[function]))
            return function;
    return signature_count;
}

#include "detect/roles.h"
#include "known/tensors.h"
#include "text/units.h"

enum {
    /* The optimizer's temporaries are worth a word if they are this part of all that is in use. */
    TEMPORARIES_PART = 10,
    /* So are the tensors that were read from a file, and those that have no role, at these parts. */
    LOADED_PART = 20,
    OTHER_PART = 5,
    /* A smaller batch is worth trying if activations are over this part. */
    ACTIVATIONS_PART = 8,
    /* Most models have fewer layers than this. */
    FEWEST_ROUNDS_IN_A_STEP = 64,
};

char *role_words_for(struct symbols *symbols, const struct site *site, enum memory_role role)
{
    const GArray *frames = symbols_of(symbols, site->stack);

    if (role != ROLE_OTHER)
        return g_strdup(role_names[role].words);
    if (set_up_in(frames))
        return g_strconcat(set_up_in(frames)->noun, "s", NULL);
    switch (tensor_work_in(frames)) {
    case WORK_MAKES_WORKSPACE:
        return g_strconcat(workspace_library(frames), " workspaces", NULL);
    case WORK_RUNS_OPTIMIZER:
        return g_strdup("the optimizer's temporaries");
    case WORK_LOADS_FILE:
        return g_strdup("tensors loaded from a file");
    case WORK_COPIES:
        return g_strdup("deep copies");
    default:
        return NULL;
    }
}

static void advise_on_activations(GPtrArray *advice, const struct roles *roles)
{
    bool has_unused_graphs = roles->unused_graphs >= roles->bytes[ROLE_ACTIVATIONS] / 2;

    if (roles->most_of_one_operation >= FEWEST_ROUNDS_IN_A_STEP)
        g_ptr_array_add(
            advice,
            g_strdup_printf(
                "One operation left %s for a single backward pass. If that is a loop "
                "over a sequence, chunks or micro-batches, shorten it, or call backward() for each part.",
                COUNT_TEXT(roles->most_of_one_operation, "tensor")));
    if (has_unused_graphs)
        g_ptr_array_add(
            advice, g_strdup_printf("Autograd %s %s of activations that no backward pass used. If that code "
                                    "only evaluates, %s would help most.",
                                    roles->is_graph_guessed ? "probably kept" : "kept",
                                    SIZE_TEXT(roles->unused_graphs), tensor_words.no_grad));
    GString *text = g_string_new(
        has_unused_graphs ? "If it trains, use a smaller batch"
                          : "Activations take more than the model, so a smaller batch would help most");
    if (has_unused_graphs || (roles->has_backward && !roles->failed_without_graph)) {
        g_string_append(text, ". Accumulating the gradients of several batches makes up for that");
        if (!roles->has_checkpoints)
            g_string_append_printf(text, ". Checkpointing, with %s, trades activations for time",
                                   tensor_words.checkpoint);
        if (!roles->has_autocast)
            g_string_append_printf(text, ". %s halves those that are float32", tensor_words.autocast);
    }
    g_ptr_array_add(advice, g_string_free(g_string_append_c(text, '.'), false));
}

static uint64_t bytes_in_use(const struct roles *roles)
{
    const uint64_t *bytes = roles->bytes;

    return bytes[ROLE_PARAMETERS] + bytes[ROLE_GRADIENTS] + bytes[ROLE_OPTIMIZER] + bytes[ROLE_ACTIVATIONS] +
           bytes[ROLE_OTHER];
}

static char *advice_on_model(const struct roles *roles)
{
    const uint64_t *bytes = roles->bytes;
    const char *cure =
        "The parameters take more than the activations. Load them in bfloat16 or quantized, or "
        "spread them over several devices.";

    if (roles->failed_in_optimizer ||
        bytes[ROLE_OPTIMIZER] > bytes[ROLE_PARAMETERS] + bytes[ROLE_PARAMETERS] / 4)
        cure =
            "The optimizer needs as much as the model or more, so a lighter optimizer would help: Adafactor, "
            "one with 8-bit state, or SGD without momentum.";
    else if (roles->has_backward)
        cure = "The model takes more than its activations. Train fewer of its parameters, keep them in "
               "bfloat16, or shard them over several devices.";
    if (roles->failed_in_optimizer || bytes[ROLE_ACTIVATIONS] <= bytes_in_use(roles) / ACTIVATIONS_PART)
        return g_strconcat(cure, " A smaller batch would help little.", NULL);
    return g_strdup_printf("A smaller batch may be enough, since activations took %s. %s",
                           SIZE_TEXT(bytes[ROLE_ACTIVATIONS]), cure);
}

/* Returns NULL if there is no such advice. Without other parameters, the loaded tensors are the model. */
static char *advice_on_loaded_file(const struct roles *roles)
{
    if (!roles->bytes[ROLE_PARAMETERS] || roles->loaded <= bytes_in_use(roles) / LOADED_PART)
        return NULL;
    /* An optimizer takes the tensors that it is restored from for its state, where a model copies them. */
    bool may_be_state = roles->has_backward && !roles->bytes[ROLE_OPTIMIZER];
    return g_strdup_printf(
        "%s of tensors that were loaded from a file was still live%s. If that is a checkpoint "
        "that the model has copied, delete it. A checkpoint or a data set stays on the CPU with %s.",
        SIZE_TEXT(roles->loaded), may_be_state ? ", counting any that became an optimizer's state" : "",
        tensor_words.load_to_host);
}

GPtrArray *roles_advice(const struct roles *roles)
{
    GPtrArray *advice = g_ptr_array_new_with_free_func(g_free);
    const uint64_t *bytes = roles->bytes;
    uint64_t other = bytes[ROLE_OTHER] - MIN(bytes[ROLE_OTHER], roles->optimizer_temporaries + roles->set_up);
    uint64_t model = MAX(bytes[ROLE_PARAMETERS] + bytes[ROLE_GRADIENTS], bytes[ROLE_OPTIMIZER]);
    uint64_t in_use = bytes_in_use(roles);
    char *on_loaded_file = advice_on_loaded_file(roles);
    uint64_t unexplained = other - (on_loaded_file ? MIN(other, roles->loaded) : 0);

    if (on_loaded_file)
        g_ptr_array_add(advice, on_loaded_file);
    if (roles->has_tensors && model && unexplained >= in_use / OTHER_PART)
        g_ptr_array_add(advice,
                        g_strdup_printf("About %s has no role that its stacks show. If that is a loaded "
                                        "checkpoint, a copy or a data set, delete it or keep it on the CPU.",
                                        SIZE_TEXT(unexplained)));
    if (!roles->has_tensors || other > MAX(model, bytes[ROLE_ACTIVATIONS]))
        return advice;
    /* A script that runs no model has no batch to make smaller. */
    if (bytes[ROLE_ACTIVATIONS] > model && !roles->has_forward && !roles->has_backward &&
        !roles->unused_graphs)
        return advice;
    bool failed_for_temporary = roles->failed_in_optimizer && !roles->failed_for_state;
    if (failed_for_temporary)
        g_ptr_array_add(
            advice,
            g_strdup("It was the optimizer's step that failed. With fused=True or foreach=False it needs "
                     "fewer temporaries."));
    if (bytes[ROLE_ACTIVATIONS] > model)
        advise_on_activations(advice, roles);
    else
        g_ptr_array_add(advice, advice_on_model(roles));
    if (!failed_for_temporary && roles->optimizer_temporaries >= in_use / TEMPORARIES_PART &&
        roles->optimizer_temporaries)
        g_ptr_array_add(advice,
                        g_strdup_printf("The optimizer's step needed %s of temporaries, which fused=True or "
                                        "foreach=False would save.",
                                        SIZE_TEXT(roles->optimizer_temporaries)));
    return advice;
}

void roles_tell(struct analysis *analysis, struct finding *finding, const struct load *load,
                const struct failure *failure, bool advises)
{
    bool may_have_tensors = false;

    /* Looking up every site's names is too dear for a program that can have no tensors. */
    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        const struct stack *stack = job_stack(analysis->job, entry->site->stack);
        may_have_tensors |= entry->site->heap != NULL;
        for (uint32_t i = 0; i < stack->count && !may_have_tensors; i++)
            may_have_tensors = stack->frames[i].place && stack->frames[i].place->language == LANGUAGE_PYTHON;
    }
    struct roles roles = may_have_tensors ? roles_of(analysis->symbols, load, failure) : (struct roles){0};
    if (!roles.has_tensors)
        return;
    g_autoptr(GString) text = g_string_new("");
    for (unsigned role = 0; role < ROLE_COUNT; role++)
        if (roles.bytes[role])
            g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", role_names[role].words,
                                   SIZE_TEXT(roles.bytes[role]));
    finding_advise(finding, "By role: %s.", text->str);
    if (!advises) {
        g_autofree char *on_loaded_file = advice_on_loaded_file(&roles);
        if (on_loaded_file)
            finding_advise(finding, "%s", on_loaded_file);
        return;
    }
    g_autoptr(GPtrArray) advice = roles_advice(&roles);
    FOR_EACH (const char, sentence, advice)
        finding_advise(finding, "%s", sentence);
}

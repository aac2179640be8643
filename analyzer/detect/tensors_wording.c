#include "detect/autograd.h"
#include "detect/leaks_wording.h"
#include "known/tensors.h"
#include "text/units.h"

void advise_on_unused_graphs(struct finding *finding, const char *evidence)
{
    finding_advise(finding,
                   "%s If this code only evaluates, put it under %s. To keep a loss, take loss.item(), and "
                   "to sum it, loss.detach().",
                   evidence, tensor_words.no_grad);
}

static void advise_on_graph(const struct leak *leak)
{
    struct finding *finding = leak->finding;
    const char *keeps = leak->is_graph_seen ? "keeps" : "probably keeps";
    /* What is carried from step to step is replaced each time, so its own line shows no growth. */
    const char *line = leak->is_graph_used ? "this line, or one computed from it," : "this line";

    if (leak->followers)
        finding_advise(finding,
                       "A tensor from %s is kept, and it %s its autograd graph: another %s, from %s.", line,
                       keeps, SIZE_TEXT(leak->followers_bytes), COUNT_TEXT(leak->followers, "line"));
    else
        finding_advise(finding, "A tensor from %s is kept, and it %s its autograd graph.", line, keeps);
    if (leak->is_kept_in_some_rounds)
        finding_advise(finding, "Other rounds freed theirs, so look at what sets these apart, such as a "
                                "step that logs, or an error whose exception is stored.");
    if (leak->graph_has_gradients)
        finding_advise(finding, "Gradients are part of that graph, as they are with create_graph=True. If "
                                "so, set them to None after each step, as zero_grad() does.");
    if (leak->is_graph_used)
        finding_advise(finding, "If it is kept as a record, such as a loss in a list, keep its .item() "
                                "instead, or its .detach().cpu(), since .cpu() alone keeps the graph. If it "
                                "is carried from step to step, such as a hidden state, call "
                                ".detach() on it, and drop retain_graph=True if you can.");
    else
        advise_on_unused_graphs(finding, "No backward pass has used these graphs.");
    const struct thread *thread = leak->path->site->first_thread;
    if (!leak->is_graph_used && thread->tid != thread->process->pid)
        finding_advise(
            finding,
            "Each thread has its own mode, so turning gradients off in another thread does not help.");
    if (!leak->is_graph_used && tensor_work_in(leak->path->frames) == WORK_OTHER && !leak->followers &&
        leak->growth->paths->len > 1)
        finding_advise(finding, "Call .detach() on a state that is carried from step to step.");
    if (leak->may_be_filling && !leak->is_graph_used)
        finding_advise(finding,
                       "If one backward() was to follow, call it for each batch instead. If this is one long "
                       "sequence, shorten it or use %s.",
                       tensor_words.checkpoint);
}

static void advise_on_list(const struct leak *leak)
{
    const GArray *frames = leak->path->frames;
    g_autofree char *operation = tensor_operation(frames);
    const char *cure = "Delete each when you are done with it, or keep a copy from .detach().cpu() instead.";

    if (may_be_number(frames, leak->largest))
        cure = "Keep a number from .item() or a copy from .detach().cpu() instead, or only the latest few.";
    else if (joins_tensors(frames) && tensor_work_in(frames) == WORK_RUNS_FORWARD)
        cure = "If they are an attention's keys and values, drop each sequence's cache when it ends.";
    /* Python's shutdown empties a list, but leaves much of a graph, and the base of a view. */
    bool is_rather_in_graph = leak->may_be_in_graph && leak->has_outlived_shutdown;
    if (is_rather_in_graph)
        finding_advise(
            leak->finding,
            "These outlived Python's shutdown, so another tensor probably keeps them. If they are in the "
            "autograd graph of a value that is kept or carried from step to step, call .detach() on that, or "
            "compute it under %s.",
            tensor_words.no_grad);
    finding_advise(leak->finding,
                   "%s for a list, a dict or a cache that grows by %s. %s%s A stored exception keeps them "
                   "too, and so does a reference cycle until Python's collector runs.",
                   is_rather_in_graph ? "Otherwise look" : "Look",
                   is_rather_in_graph ? "a view of each" : "these tensors", cure,
                   mentions(operation, "clone") ? ""
                                                : " A slice keeps its whole tensor, unless you .clone() it.");
    if (leak->may_be_in_graph && !is_rather_in_graph)
        finding_advise(leak->finding, "They may instead be in the autograd graph of a loss or a state that "
                                      "is kept. Then keep its .item() or its .detach().");
}

static void advise_on_models(const struct leak *leak)
{
    finding_advise(
        leak->finding,
        "These are a module's parameters or buffers. Build the module once, or drop every reference to the "
        "old one. A dict of models, an optimizer, a hook or an lru_cache on a method may still have it. If "
        "it refers to itself, as through a hook that is its own method, only gc.collect() frees it.");
    if (leak->training_bytes)
        finding_advise(leak->finding,
                       "Their gradients or optimizers take another %s. If you mean to keep the models, call "
                       "zero_grad() and drop each optimizer when its training ends.",
                       SIZE_TEXT(leak->training_bytes));
}

void leak_advise_on_tensors(const struct leak *leak)
{
    if (leak->holds_graph)
        advise_on_graph(leak);
    else if (leak->gathering == JOINED_AFTERWARDS)
        finding_advise(leak->finding,
                       "These results were gathered and then joined, so a longer loop needs more. "
                       "Move each to the CPU first if they do not fit.");
    else if (leak->gathering == TO_BE_JOINED)
        finding_advise(
            leak->finding,
            "The source gathers these results, and joins them after the loop. So a longer loop needs "
            "more. Move each to the CPU first if they do not fit.");
    else if (leak->gathering == PART_OF_SEQUENCE)
        finding_advise(leak->finding,
                       "These tensors came with the tokens of one sequence, so a longer one needs more.");
    else if (leak->is_in_cycle_with_inputs)
        finding_advise(
            leak->finding,
            "With create_graph=True, backward() gives each tensor a .grad that refers to that tensor, and "
            "neither is ever freed. Use %s instead, or set .grad to None when you are done with it.",
            tensor_words.gradient);
    else if (tensor_work_in(leak->path->frames) == WORK_RUNS_BACKWARD && !leak->finding->cause)
        finding_advise(
            leak->finding,
            "These are gradients, and something besides a parameter's .grad keeps them, such as a list "
            "or a hook. Keep grad.norm().item() or a copy from grad.cpu() instead. If each round registers a "
            "hook, call remove() on its handle.");
    else if (tensor_work_in(leak->path->frames) == WORK_BUILDS_MODEL &&
             leak->finding->kind == FINDING_GROWING)
        advise_on_models(leak);
    else if (!leak->finding->cause && leak->finding->kind == FINDING_GROWING)
        advise_on_list(leak);
}

bool leak_advise_on_suspect_tensors(const struct analysis *analysis, const struct leak *leak)
{
    const struct path *path = leak->path;
    /* Without a graph, a pass leaves the results of few of its operations. */
    bool may_be_in_graph = tensor_work_in(path->frames) == WORK_RUNS_FORWARD &&
                           !path->process->steps.marked && leak->finding->parts->len >= FEWEST_OPERATIONS &&
                           !runs_without_graph(analysis->symbols, path->frames);

    if (growth_may_keep_models(leak->unproven))
        advise_on_models(leak);
    else if (may_be_in_graph)
        advise_on_unused_graphs(
            leak->finding,
            "They come from several operations, so unless a list keeps them, an autograd graph may.");
    else if (leak->unproven->has_few_rises && leak_helped_to_fill(analysis, leak))
        advise_on_list(leak);
    else
        return false;
    return true;
}

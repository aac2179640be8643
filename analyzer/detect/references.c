#include "detect/references.h"

#include "known/freeing.h"
#include "known/words.h"
#include "text/units.h"

/* The live views of one block. */
struct views {
    const struct block *one;
    uint64_t count;
};

GHashTable *references_index_views(struct model *model)
{
    GHashTable *index = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    FOR_EACH_BLOCK (block, model) {
        if (block->state != BLOCK_LIVE || !block->view || !block_details(block)->parent)
            continue;
        struct views *views = g_hash_table_lookup(index, view_parent(model, block));
        if (!views)
            g_hash_table_insert(index, view_parent(model, block), views = g_new0(struct views, 1));
        *views = (struct views){block, views->count + 1};
    }
    return index;
}

/* Returns the place's description if the finding does not name it yet. */
static char *relate(struct analysis *analysis, struct finding *finding, const char *role, uint32_t stack,
                    uint64_t bytes)
{
    enum {
        MOST_EXPLAINED = 3
    };
    guint before = finding->related->len;

    finding_relate(finding, role, NULL, symbols_canonical(analysis->symbols, stack), bytes);
    if (finding->related->len == before || finding->advice->len >= MOST_EXPLAINED)
        return NULL;
    /* Several stacks can run through one line of the user's. */
    g_autofree char *line = symbols_describe(analysis->symbols, stack);
    FOR_EACH (const char, sentence, finding->advice)
        if (strstr(sentence, line))
            return NULL;
    return symbols_describe_with_caller(analysis->symbols, stack);
}

/* Some of the code that handles a block. It has balanced its retains if it releases as often as it creates
 * and retains. */
struct party {
    enum {
        OWN_LINES, /* of one function */
        ALL_CALLS, /* beneath one function */
        WRAPPERS,  /* objects that retain when they are copied, and release when they are destroyed */
    } reach;
    const char *function; /* equal names are one pointer */
};

static const char *user_function(const GArray *frames)
{
    return frames->len ? frame_at(frames, first_user_frame(frames))->function : NULL;
}

/* The user's own class is a wrapper too, in its constructors and its destructor. */
static bool is_wrappers_call(const GArray *frames)
{
    g_autofree char *class = constructed_class(user_function(frames));

    return is_called_by_wrapper(frames) || class || mentions(user_function(frames), "::~");
}

static bool is_of_party(const GArray *frames, struct party party)
{
    if (party.reach == WRAPPERS)
        return is_wrappers_call(frames);
    if (party.reach == OWN_LINES)
        return user_function(frames) == party.function;
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->function == party.function)
            return true;
    return false;
}

static bool is_balanced(struct symbols *symbols, const struct block *block, struct party party)
{
    int64_t open = is_of_party(symbols_of(symbols, block->site->stack), party);

    for (const struct touch *touch = block_details(block)->touches; touch; touch = touch->next)
        if (touch->operation != OPERATION_MAP && is_of_party(symbols_of(symbols, touch->stack), party))
            open += touch->operation == OPERATION_RETAIN ? (int64_t)touch->count : -(int64_t)touch->count;
    return open <= 0;
}

/* How likely a retain is to be the one that nothing undid. */
enum openness {
    UNDONE,
    /* Its caller or the wrappers balance it, but they may also have given up a reference that they were
     * handed.
     */
    PROBABLY_UNDONE,
    OPEN,
};

static enum openness openness_of(struct symbols *symbols, const struct block *block,
                                 const struct touch *touch, bool wrappers_are_balanced)
{
    if (touch->operation != OPERATION_RETAIN || !block_details(block)->references)
        return UNDONE;
    const GArray *frames = symbols_of(symbols, touch->stack);
    guint outer = first_user_frame(frames) + 1;
    const char *function = user_function(frames),
               *caller = outer < frames->len ? frame_at(frames, outer)->function : NULL;

    if (function && is_balanced(symbols, block, (struct party){OWN_LINES, function}))
        return UNDONE;
    if ((wrappers_are_balanced && is_wrappers_call(frames)) ||
        (caller && is_balanced(symbols, block, (struct party){ALL_CALLS, caller})))
        return PROBABLY_UNDONE;
    return OPEN;
}

/* A wrapper retains when its object is copied. The user then has an object to destroy, and no release to add.
 */
static void explain_retain(struct analysis *analysis, struct finding *finding, const struct block *block,
                           const struct touch *retain)
{
    const GArray *retaining = symbols_of(analysis->symbols, retain->stack),
                 *allocating = symbols_of(analysis->symbols, block->site->stack);
    bool is_copy = is_called_by_wrapper(retaining);

    if (is_copy && allocating->len &&
        same_call_site(frame_at(retaining, first_user_frame(retaining)),
                       frame_at(allocating, first_user_frame(allocating))))
        return;
    g_autofree char *place = relate(analysis, finding, "retain", retain->stack, block->size);
    if (place && is_copy) {
        g_autofree char *advice = how_to_free(retaining, NULL, NULL, true);
        finding_advise(finding, "Retained at %s, by a copy of its object. %s.", place, advice);
    } else if (place) {
        finding_advise(finding, "Retained at %s; each retain needs a release of its own, with %s.", place,
                       analysis->job->kinds[block->site->kind].free_function);
    }
}

static void explain_touches(struct analysis *analysis, struct finding *finding, const struct block *block)
{
    struct symbols *symbols = analysis->symbols;
    enum openness worst = PROBABLY_UNDONE;

    if (!block_details(block)->touches)
        return;
    bool wrappers_are_balanced = is_balanced(symbols, block, (struct party){.reach = WRAPPERS});
    for (const struct touch *touch = block_details(block)->touches; touch && worst != OPEN;
         touch = touch->next)
        worst = openness_of(symbols, block, touch, wrappers_are_balanced) == OPEN ? OPEN : worst;
    for (const struct touch *touch = block_details(block)->touches; touch; touch = touch->next) {
        if (openness_of(symbols, block, touch, wrappers_are_balanced) == worst) {
            explain_retain(analysis, finding, block, touch);
        } else if (touch->operation == OPERATION_MAP && block_details(block)->maps &&
                   !block_details(block)->references) {
            g_autofree char *place = relate(analysis, finding, "map", touch->stack, block->size);
            if (place)
                finding_advise(finding,
                               "Released while still mapped at %s. Some drivers never destroy such a buffer; "
                               "unmap it first.",
                               place);
        }
    }
}

void references_explain(struct analysis *analysis, GHashTable *index, struct finding *finding,
                        const struct block *block)
{
    const struct views *views = block_details(block)->references ? NULL : g_hash_table_lookup(index, block);

    explain_touches(analysis, finding, block);
    if (!views)
        return;
    const struct block *view = views->one;
    g_autofree char *place = relate(analysis, finding, "view", view->site->stack, view->size);
    const char *noun = job_call(analysis->job, view->site->call)->view_noun;
    if (!*noun)
        noun = analysis->job->kinds[block_details(view)->kind].noun;
    if (place && views->count > 1)
        finding_advise(finding, "Released, but kept alive by %s, such as one of %s from %s.",
                       COUNT_TEXT(views->count, noun), SIZE_TEXT(view->size), place);
    else if (place)
        finding_advise(finding, "Released, but kept alive by a %s %s from %s.", SIZE_TEXT(view->size), noun,
                       place);
    if (place && finding->kind != FINDING_HELD && !site_has(view->site, TRAIT_MAPPING))
        finding_advise(finding, "Release each %s too.", noun);
    explain_touches(analysis, finding, view);
}

#include "detect/starvation.h"

#include "detect/holdings.h"
#include "detect/run.h"
#include "known/tensors.h"
#include "model/folded.h"

enum {
    FEWEST_SHORTAGES = 4,
    /* The first of them may come this many of the line's longest pauses after its last block. */
    SLACK_PAUSES = 3,
    /* Survivors explain a shortage only if they are this part of the device's peak. */
    PEAK_PART = 8,
    /* A starved loop fails in at least one of this many rounds. A full cache lets most rounds succeed. */
    ROUNDS_A_SHORTAGE = 2,
    /* Chance seldom puts exactly one failure between each two of so many survivors in a row. */
    SURVIVED_ROUNDS = 8,
};

/* The shortages that a sample's survivors can explain. Attempts with no block between them count as one. */
struct explained {
    guint count, of_work;
    uint64_t first_ordinal, last_ordinal;
    uint64_t in_whole_run; /* an estimate, from their part of the shortages that were kept */
};

/* Whether a driver went on serving the call. A pool's caller may run one stack for each layer of a model. */
static bool was_served_after(const struct process_state *process, const struct shortage *shortage,
                             uint64_t ordinal)
{
    if (shortage->is_of_pool)
        return false;
    FOR_EACH (const struct site, site, process->sites)
        if (site->stack == shortage->stack && site->steps.last_ordinal > ordinal)
            return true;
    return false;
}

/* Whether the stack failed once between each two of the line's blocks for a while, and so does not stop it.
 * That is a program with a fallback, whose line then stops for a reason of its own. */
static bool was_survived(const struct shortages *shortages, uint32_t stack, struct run run)
{
    guint made = 0, in_a_row = 0;
    uint64_t last = 0;

    FOR_EACH_VALUE (const struct shortage, shortage, shortages->first) {
        if (shortage->stack != stack || shortage->ordinal == last)
            continue;
        guint made_before = made;
        while (made < run.count && member_of(run, made).born.ordinal <= shortage->ordinal)
            made++;
        in_a_row = made == made_before + 1 ? in_a_row + 1 : 0;
        last = shortage->ordinal;
        if (in_a_row == SURVIVED_ROUNDS)
            return true;
    }
    return false;
}

static bool is_on_line(const struct sample *sample, uint32_t stack)
{
    return line_key(sample->symbols, stack, 1) == line_key(sample->symbols, sample->path->stack, 1);
}

/* A pool may be refused a slab, and still serve the line. */
static bool was_line_refused(const struct sample *sample)
{
    const struct site *site = sample->path->site;

    FOR_EACH (const struct failure, failure, sample->failures->all)
        if (failure->thread->process == site->process->process && (failure->pool_count || !site->heap) &&
            is_on_line(sample, failure->event.stack))
            return true;
    return false;
}

/* Whether the request was the work's, and no part of filling the line: it was another line's and no upload,
 * or the line's own call makes temporaries too. */
static bool is_of_work(const struct sample *sample, const struct shortage *shortage, struct run run,
                       bool line_was_refused)
{
    const struct path *path = sample->path;

    if (is_on_line(sample, shortage->stack))
        return path->allocations >= 2 * (uint64_t)path->survivors->len;
    return !makes_input(symbols_of(sample->symbols, shortage->stack)) &&
           !was_served_after(path->process, shortage, newest_of(run).born.ordinal) &&
           (line_was_refused || !was_survived(&path->process->steps.shortages, shortage->stack, run));
}

static struct explained explained_by(const struct sample *sample, uint64_t bytes, uint64_t from,
                                     struct run run)
{
    const struct site *site = sample->path->site;
    const struct shortages *shortages = &site->process->steps.shortages;
    struct explained explained = {0};
    bool line_was_refused = was_line_refused(sample);
    guint earlier = 0;

    FOR_EACH_VALUE (const struct shortage, shortage, shortages->first) {
        earlier += shortage->ordinal < from;
        if (shortage->ordinal < from || shortage->ordinal == explained.last_ordinal ||
            !shortage_may_follow_from(shortage, site, bytes))
            continue;
        if (!explained.count++)
            explained.first_ordinal = shortage->ordinal;
        explained.last_ordinal = shortage->ordinal;
        explained.of_work +=
            explained.of_work < FEWEST_SHORTAGES && is_of_work(sample, shortage, run, line_was_refused);
    }
    uint64_t later = shortages->count + folded_missing_shortages(site->process) - earlier;
    if (explained.count)
        explained.in_whole_run =
            (uint64_t)((double)later * explained.count / (shortages->first->len - earlier));
    return explained;
}

static int shortest_first(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns about how many creations a round of the growth took. A round may keep several blocks in quick
 * succession, so this is the gap between survivors that divides the growth's length in half. */
static uint64_t round_length(struct run run)
{
    g_autoptr(GArray) gaps = g_array_sized_new(false, false, sizeof(uint64_t), run.count);
    uint64_t length = newest_of(run).born.ordinal - member_of(run, 0).born.ordinal, sum = 0;

    for (guint i = 1; i < run.count; i++) {
        uint64_t gap = member_of(run, i).born.ordinal - member_of(run, i - 1).born.ordinal;
        g_array_append_val(gaps, gap);
    }
    g_array_sort(gaps, shortest_first);
    FOR_EACH_VALUE (const uint64_t, gap, gaps) {
        sum += *gap;
        if (sum * 2 > length)
            return *gap;
    }
    return 1;
}

/* Whether some site made blocks both up to `during` and from `after` on. */
static bool has_lasting_loop(const struct process_state *process, uint64_t during, uint64_t after)
{
    FOR_EACH (const struct site, site, process->sites)
        if (site_is_memory(site) && !site->tenant && site->steps.first_ordinal <= during &&
            site->steps.last_ordinal >= after)
            return true;
    return false;
}

enum starvation sample_cut_at_starvation(struct sample *sample)
{
    const struct site *site = sample->path->site;
    const struct process_state *process = site->process;
    survivor_list *survivors = sample->survivors;
    uint64_t bytes = 0;

    if (!process->steps.shortages.first || !site->on_device || survivors->len < FEWEST_GROWING)
        return NOT_STARVED;
    FOR_EACH_SURVIVOR_IN (survivor, survivors)
        bytes += survivor->size;
    if (bytes < site->device_state->peak_bytes / PEAK_PART)
        return NOT_STARVED;
    survivors_sort_by_birth(survivors);
    struct run all = run_of(survivors, 0, survivors->len);
    uint64_t middle = member_of(all, all.count / 2).born.ordinal, slack = SLACK_PAUSES * all.widest_gap;
    struct explained explained = explained_by(sample, bytes, middle, all);
    uint64_t first = explained.first_ordinal, last = process->steps.shortages.last_ordinal;

    if (explained.count < FEWEST_SHORTAGES || first > newest_of(all).born.ordinal + slack ||
        process->ordinal - last > (last - first) / 2 + slack ||
        !has_lasting_loop(process, middle, first + (last - first) / 2 + 1))
        return NOT_STARVED;
    guint count = all.count;
    while (member_of(all, count - 1).born.ordinal > first)
        count--;
    if ((last - first) / round_length(run_of(survivors, 0, count)) / ROUNDS_A_SHORTAGE >
        explained.in_whole_run)
        return NOT_STARVED;
    survivors->len = count;
    sample->ends_at_starvation = true;
    return explained.of_work >= FEWEST_SHORTAGES ? WORK_WAS_STARVED : LINE_WAS_REFUSED;
}

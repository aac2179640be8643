/* An object that is kept may have blocks from several lines, and each of those lines then grows. So do two
 * lists that have nothing to do with each other, and growing in step is therefore not enough to join them. */
#include "detect/leaks.h"
#include "known/phases.h"

enum {
    /* These bound the work, which is done for each pair of leaks. */
    MOST_COMPARED_LEAKS = 64,
    MOST_COMPARED_BLOCKS = 1024,
    FEWEST_TURNS = 12,
    FEWEST_FREED_ON_THE_WAY = 8,
};

/* One line's part in a sequence of blocks that two lines made. */
struct turn {
    const struct path *path;
    uint64_t place;
};

static int by_place(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct turn *)left)->place, ((const struct turn *)right)->place);
}

static struct survivor newest_survivor(const struct path *path)
{
    return path_survivor(path, path->survivors->len - 1);
}

enum order {
    AS_MADE,
    AS_FREED,
};

/* Adds the path's newest survivors. Threads that run side by side would mix up the turns, so only the blocks
 * of `thread` count. */
static void add_turns(GArray *turns, const struct path *path, const struct thread_state *thread,
                      enum order order)
{
    guint count = path->survivors->len;

    for (guint i = count - MIN(count, MOST_COMPARED_BLOCKS); i < count; i++) {
        struct survivor survivor = path_survivor(path, i);
        if (survivor.thread != thread || (order == AS_FREED && !survivor_was_given_back(path, &survivor)))
            continue;
        struct turn turn = {path, order == AS_MADE ? survivor.born.ordinal : survivor.id};
        g_array_append_val(turns, turn);
    }
}

/* Returns 0 unless the two lines take turns, each with a fixed number of blocks. Otherwise it returns how far
 * on average one line's turn is from the other's, on the nearer side. The first and last turns may be cut
 * off.
 */
static uint64_t distance_of_turns(const struct path *one, const struct path *other, enum order order)
{
    g_autoptr(GArray) turns = g_array_new(false, false, sizeof(struct turn));
    uint64_t gaps[2] = {0};
    guint lengths[2] = {0}, count = 0, began = 0;

    add_turns(turns, one, typical_survivor(one).thread, order);
    add_turns(turns, other, typical_survivor(one).thread, order);
    g_array_sort(turns, by_place);
    const struct turn *all = (const struct turn *)(void *)turns->data;
    for (guint i = 1; i < turns->len; i++) {
        if (all[i].path == all[began].path)
            continue;
        bool side = all[began].path == one;
        if (began && lengths[side] && lengths[side] != i - began)
            return 0;
        lengths[side] = began ? i - began : 0;
        gaps[side] += all[i].place - all[i - 1].place;
        began = i;
        count++;
    }
    return count < FEWEST_TURNS ? 0 : MAX(1, 2 * MIN(gaps[0], gaps[1]) / count);
}

/* Returns the part of its blocks that a line lost, or 0 unless it freed many as it went. */
static double lost_part(const struct path *path)
{
    uint64_t freed_on_the_way = path->allocations - MIN(path->allocations, path->survivors->len);

    if (freed_on_the_way < MAX(FEWEST_FREED_ON_THE_WAY, path->survivors->len / 4))
        return 0;
    return (double)path->survivors->len / (double)path->allocations;
}

/* Whether both lines free their blocks in some rounds, and lose them in the same others. */
static bool lose_the_same_rounds(const struct path *one, const struct path *other, uint64_t distance)
{
    double larger = MAX(lost_part(one), lost_part(other)), smaller = MIN(lost_part(one), lost_part(other));
    uint64_t round_length = one->process->ordinal / MAX(MIN(one->allocations, other->allocations), 1);

    /* A line that also makes temporaries loses a smaller part of its blocks, but as many. */
    bool lose_few_alike = smaller > 0 && larger * 4 <= 1 && one->survivors->len == other->survivors->len;
    return (smaller * 4 > larger * 3 || lose_few_alike) && distance < round_length;
}

bool are_lost_in_the_same_rounds(const struct path *one, const struct path *other)
{
    uint64_t distance = distance_of_turns(one, other, AS_MADE);

    return distance && lose_the_same_rounds(one, other, distance);
}

/* Two lists are emptied one after the other, and a list of pairs by turns. A registry of all blocks frees
 * them by turns too, but from one place. */
static bool were_freed_together(struct symbols *symbols, const struct path *one, const struct path *other)
{
    uint32_t stack = typical_survivor(one).free_stack;

    return distance_of_turns(one, other, AS_FREED) &&
           (stack != typical_survivor(other).free_stack ||
            is_python_object_freed_without_finalizer(symbols_of(symbols, stack), one->frames));
}

static bool have_one_owner(struct symbols *symbols, const struct path *one, const struct path *other)
{
    /* Blocks of another kind are freed in another way, and need their own advice. */
    if (one->process != other->process || one->site->kind != other->site->kind ||
        one->site->on_device != other->site->on_device ||
        g_strcmp0(site_pool(one->site), site_pool(other->site)) != 0)
        return false;
    uint64_t distance = distance_of_turns(one, other, AS_MADE);
    if (!distance)
        return false;
    return lose_the_same_rounds(one, other, distance) || are_in_one_constructor(one->frames, other->frames) ||
           were_freed_together(symbols, one, other);
}

static bool stands_alone(const struct leak *leak)
{
    return leak->finding->kind == FINDING_GROWING && !leak->finding->cause && !leak->followers &&
           !leak->holds_graph && leak->path->survivors->len;
}

static int largest_first(gconstpointer left, gconstpointer right)
{
    const struct leak *a = *(struct leak *const *)left, *b = *(struct leak *const *)right;

    return DESCENDING(a->finding->bytes, b->finding->bytes)
               ?: -DESCENDING(newest_survivor(a->path).born.ordinal, newest_survivor(b->path).born.ordinal);
}

void leaks_link_owners(struct analysis *analysis, const GPtrArray *all)
{
    g_autoptr(GPtrArray) lone = g_ptr_array_new();

    FOR_EACH (struct leak, leak, all)
        if (stands_alone(leak))
            g_ptr_array_add(lone, leak);
    g_ptr_array_sort(lone, largest_first);
    for (guint i = 1; i < MIN(lone->len, MOST_COMPARED_LEAKS); i++) {
        struct leak *leak = lone->pdata[i];
        for (guint j = 0; j < i && !leak->finding->cause; j++) {
            struct leak *lead = lone->pdata[j];
            if (lead->finding->cause || !have_one_owner(analysis->symbols, lead->path, leak->path))
                continue;
            leak_follow(lead, leak);
            lead->shares_owner = true;
        }
    }
}

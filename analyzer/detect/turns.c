#include "detect/turns.h"

enum {
    /* This bounds the work, which is done for each pair of leaks. */
    MOST_COMPARED_BLOCKS = 1024,
    FEWEST_TURNS = 12,
    /* The first and the last turns may be cut off, and a variable may keep the last round's blocks longer. So
     * one turn in this many may have another length. */
    ODD_TURN_PART = 16,
    FEWEST_FREED_ON_THE_WAY = 8,
};

/* One block in the sequence that two lines made, or freed. */
struct entry {
    bool side;
    uint64_t place;
};

static int by_place(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct entry *)left)->place, ((const struct entry *)right)->place);
}

static guint first_compared(const GPtrArray *line, const struct path *path)
{
    return path->survivors->len - MIN(path->survivors->len, MAX(MOST_COMPARED_BLOCKS / line->len, 1));
}

/* Returns the ordinal from which on all the line's survivors are among those that are compared. */
static uint64_t start_of_comparison(const GPtrArray *line)
{
    uint64_t start = 0;

    FOR_EACH (const struct path, path, line)
        if (first_compared(line, path))
            start = MAX(start, path_survivor(path, first_compared(line, path)).born.ordinal);
    return start;
}

/* Returns the newest survivors of both lines, in order. Threads that run side by side would mix up the turns,
 * so only one thread's blocks count. */
static GArray *entries_of(const GPtrArray *const lines[2], enum order order)
{
    GArray *entries = g_array_new(false, false, sizeof(struct entry));
    const struct thread_state *thread = typical_survivor(lines[0]->pdata[0]).thread;
    uint64_t start = MAX(start_of_comparison(lines[0]), start_of_comparison(lines[1]));

    for (unsigned side = 0; side < 2; side++) {
        FOR_EACH (const struct path, path, lines[side]) {
            for (guint i = first_compared(lines[side], path); i < path->survivors->len; i++) {
                struct survivor survivor = path_survivor(path, i);
                if (survivor.thread != thread || survivor.born.ordinal < start ||
                    (order == AS_FREED && !survivor_was_given_back(path, &survivor)))
                    continue;
                struct entry entry = {side, order == AS_MADE ? survivor.born.ordinal : survivor.id};
                g_array_append_val(entries, entry);
            }
        }
    }
    g_array_sort(entries, by_place);
    return entries;
}

/* Returns how many of a side's turns differ in length from its middle one. */
static guint count_odd_turns(const GArray *lengths)
{
    guint count = 0;

    FOR_EACH_VALUE (const guint, length, lengths)
        count += *length != g_array_index(lengths, guint, lengths->len / 2);
    return count;
}

uint64_t distance_of_turns(const GPtrArray *one, const GPtrArray *other, enum order order)
{
    g_autoptr(GArray) entries = entries_of((const GPtrArray *[]){one, other}, order);
    g_autoptr(GArray) own_lengths = g_array_new(false, false, sizeof(guint));
    g_autoptr(GArray) other_lengths = g_array_new(false, false, sizeof(guint));
    const struct entry *all = (const struct entry *)(void *)entries->data;
    uint64_t gaps[2] = {0};
    guint count = 0, began = 0;

    for (guint i = 1; i < entries->len; i++) {
        bool side = all[began].side;
        guint length = i - began;
        if (all[i].side == side)
            continue;
        if (began)
            g_array_append_val(side ? other_lengths : own_lengths, length);
        gaps[side] += all[i].place - all[i - 1].place;
        began = i;
        count++;
    }
    if (count < FEWEST_TURNS ||
        count_odd_turns(own_lengths) + count_odd_turns(other_lengths) > count / ODD_TURN_PART)
        return 0;
    return MAX(1, 2 * MIN(gaps[0], gaps[1]) / count);
}

struct losses {
    uint64_t allocations, survivors;
    double part; /* of the allocations that were lost, or 0 unless the line freed many as it went */
};

static struct losses losses_of(const GPtrArray *line)
{
    struct losses losses = {0};

    FOR_EACH (const struct path, path, line) {
        losses.allocations += path->allocations;
        losses.survivors += path->survivors->len;
    }
    uint64_t freed_on_the_way = losses.allocations - MIN(losses.allocations, losses.survivors);
    if (freed_on_the_way >= MAX(FEWEST_FREED_ON_THE_WAY, losses.survivors / 4))
        losses.part = (double)losses.survivors / (double)losses.allocations;
    return losses;
}

bool are_lost_in_the_same_rounds(const GPtrArray *one, const GPtrArray *other)
{
    const struct path *path = one->pdata[0];
    struct losses own = losses_of(one), others = losses_of(other);
    double larger = MAX(own.part, others.part), smaller = MIN(own.part, others.part);
    /* A line that also makes temporaries loses a smaller part of its blocks, but as many. */
    bool lose_few_alike = smaller > 0 && larger * 4 <= 1 && own.survivors == others.survivors;

    if (smaller * 4 <= larger * 3 && !lose_few_alike)
        return false;
    uint64_t distance = distance_of_turns(one, other, AS_MADE);
    return distance && distance < path->process->ordinal / MAX(MIN(own.allocations, others.allocations), 1);
}

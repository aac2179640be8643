/* One round of a leak can come by a path of its own. A model is loaded before the loop that reloads it, and a
 * main thread does a share of its workers' job. Such a path is part of the leak, and no finding beside it. */
#include "detect/growth_search.h"
#include "detect/parting.h"

static guint count_blocks_of_first_step(const struct path *path)
{
    struct survivor first = path_survivor(path, 0);
    guint count = 0;

    FOR_EACH_SURVIVOR (survivor, path)
        count += survivor->thread == first.thread && survivor->born.step == first.born.step;
    return count;
}

static guint count_unfreed_of_first_thread(const struct path *path)
{
    const struct thread_state *thread = path_survivor(path, 0).thread;
    guint count = 0;

    FOR_EACH_SURVIVOR (survivor, path)
        count += survivor->thread == thread && survivor->fate <= FREED_WITH_CONTEXT;
    return count;
}

static bool has_block_of_thread(const struct path *path, const struct thread_state *thread)
{
    FOR_EACH_SURVIVOR (survivor, path)
        if (survivor->thread == thread)
            return true;
    return false;
}

static bool has_blocks_of_one_round(const struct path *path, const struct path *culprit, guint round)
{
    struct survivor own = path_survivor(path, 0), other = path_survivor(culprit, 0);
    guint count = count_blocks_of_first_step(path);

    if (own.size != other.size || own.fate != other.fate || count != round)
        return false;
    if (!culprit->survivors->only_thread && !has_block_of_thread(culprit, own.thread))
        return count == path->survivors->len;
    return !path->frees && count > 1 && own.born.ordinal < other.born.ordinal;
}

/* Whether the call in which the path differs from the culprit also made blocks that were freed. */
static bool has_freed_siblings(struct growths *growths, const struct path *path, const struct path *culprit)
{
    guint call = 0;

    if (!growths->callers_that_free) {
        growths->callers_that_free = g_hash_table_new(NULL, NULL);
        FOR_EACH (struct path, other, growths->paths)
            if (other->frees)
                callers_add_all(growths->callers_that_free, other->frames);
    }
    while (call < MIN(path->frames->len, culprit->frames->len) &&
           same_call_site(frame_at(path->frames, call), frame_at(culprit->frames, call)))
        call++;
    return call > first_user_frame(path->frames) &&
           callers_are_among(growths->callers_that_free, path->frames, call);
}

/* A function makes an object of several blocks, and the one that destroys it forgets some. It forgets those
 * of the few objects from before the loop too, whatever their size. */
static bool is_rest_of_destroyed_object(struct growths *growths, const struct path *path,
                                        const struct path *culprit, guint round)
{
    if (!process_ended_ordinarily(path->process->process) ||
        path_survivor(culprit, 0).fate > FREED_WITH_CONTEXT)
        return false;
    guint count = count_unfreed_of_first_thread(path);
    return count && count < (uint64_t)FEWEST_GROWING * round && has_freed_siblings(growths, path, culprit);
}

void add_single_rounds(struct growths *growths, const GPtrArray *culprits, const GPtrArray *line)
{
    FOR_EACH (struct path, culprit, culprits) {
        struct growth *growth = g_hash_table_lookup(growths->by_path, culprit);
        if (!growth)
            continue;
        guint round = count_blocks_of_first_step(culprit);
        FOR_EACH (struct path, path, line) {
            if (!path->survivors->len || g_hash_table_contains(growths->by_path, path))
                continue;
            if (!has_blocks_of_one_round(path, culprit, round) &&
                !is_rest_of_destroyed_object(growths, path, culprit, round))
                continue;
            growths_extend(growths, growth, path);
        }
    }
}

void add_last_paths(struct growths *growths, const GPtrArray *paths, const GPtrArray *line)
{
    struct growth *growth = g_hash_table_lookup(growths->by_path, paths->pdata[0]);
    g_autoptr(GHashTable) seen = call_sites_new();

    if (!growth || growth->shape != GROWS_UNFREED ||
        !process_ended_ordinarily(growth_main_path(growth)->process->process))
        return;
    FOR_EACH (const struct path, path, paths)
        call_sites_add(seen, path);
    FOR_EACH (struct path, path, line) {
        if (!path->survivors->len || g_hash_table_contains(growths->by_path, path) ||
            !count_unfreed_of_first_thread(path) || !call_sites_cover(seen, path))
            continue;
        growths_extend(growths, growth, path);
    }
}

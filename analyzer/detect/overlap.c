/* Which threads were alive together. */
#include "detect/oversub.h"

struct edge {
    uint64_t time;
    const struct share *share;
    bool opens;
};

static int by_time(gconstpointer left, gconstpointer right)
{
    const struct edge *a = left, *b = right;

    return -DESCENDING(a->time, b->time) ?: DESCENDING(a->opens, b->opens);
}

static uint64_t life_end(const struct thread_state *thread)
{
    return !thread->ended && thread->thread->process->end == END_RUNNING ? UINT64_MAX : thread->end_time;
}

GPtrArray *heaviest_overlap(struct model *model, uint32_t device, uint64_t (*weigh)(const struct share *),
                            uint64_t *total)
{
    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));
    GPtrArray *shares = g_ptr_array_new();
    uint64_t sum = 0, moment = 0;

    FOR_EACH (struct thread_state, thread, model->threads)
        for (const struct share *share = thread ? thread->shares : NULL; share; share = share->next)
            if (share->device == device && weigh(share))
                g_array_append_vals(
                    edges,
                    (struct edge[]){{thread->start_time, share, true},
                                    {MAX(life_end(thread), thread->start_time), share, false}},
                    2);
    g_array_sort(edges, by_time);
    *total = 0;
    FOR_EACH_VALUE (struct edge, edge, edges) {
        sum += edge->opens ? weigh(edge->share) : -weigh(edge->share);
        moment = sum > *total ? edge->time : moment;
        *total = MAX(*total, sum);
    }
    FOR_EACH_VALUE (struct edge, edge, edges)
        if (edge->opens && edge->time <= moment && MAX(life_end(edge->share->thread), edge->time) >= moment)
            g_ptr_array_add(shares, (gpointer)edge->share);
    return shares;
}

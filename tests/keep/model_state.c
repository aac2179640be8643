/* Prints what the analyzer's model knows at the end of a trace, one fact a line, so that two traces can be
 * compared in more than their reports show. */
#include <inttypes.h>
#include <stdio.h>

#include "model/model.h"
#include "read/inputs.h"

static void print_site(const struct site *site)
{
    printf(" site %u/%u/%u/%s", site->stack, site->kind, site->device, site_pool(site) ?: "");
}

static void print_birth(const struct model *model, const struct birth *born)
{
    printf(" time %" PRIu64 " ordinal %" PRIu64 " step %u/%u before %u", born->time, born->ordinal,
           born->step, born->process_step, born->count_before);
    if (born->companion)
        print_site(model->sites->pdata[born->companion - 1]);
    putchar('\n');
}

static void print_block(const struct model *model, const struct block *block)
{
    const struct block *parent = view_parent(model, block),
                       *slab = site_pool(block->site) ? block_slab(model, block) : NULL;
    g_autofree char *range = range_path(model_range(model, block_details(block)->range));

    printf("block %" PRIx64 " state %u size %" PRIu64 " thread %u references %u holders %u maps %u",
           block->handle, block->state, block->size, block_details(block)->share->thread->thread->tid,
           block_details(block)->references, block_details(block)->holders, block_details(block)->maps);
    printf(" parent %" PRIx64 " slab %" PRIx64 " range [%s] name [%s]", parent ? parent->handle : 0,
           slab ? slab->handle : 0, range, block_name(block) ?: "");
    print_site(block->site);
    print_birth(model, &block->born);
}

static void print_figures(const struct site *site)
{
    const struct site_steps *steps = &site->steps;
    const uint64_t figures[] = {site->allocations,
                                site->allocated_bytes,
                                site->frees,
                                site->live_bytes,
                                steps->first_ordinal,
                                steps->last_ordinal,
                                steps->comparisons,
                                steps->enlargements,
                                steps->halvings,
                                steps->launches_between,
                                steps->first_size,
                                steps->largest_size,
                                steps->most_live,
                                steps->last_size,
                                steps->last_free_stack,
                                steps->most_launches_between,
                                steps->last_height,
                                steps->lateness};

    printf("figures");
    print_site(site);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        printf(" %" PRIu64, figures[i]);
    printf("\nlifetimes");
    print_site(site);
    for (unsigned class = 0; class < AGE_CLASSES; class ++)
        printf(" %u", steps->lifetimes ? steps->lifetimes[class] : 0);
    putchar('\n');
}

static void print_clock(const struct model *model, const struct step_clock *clock, uint32_t tid, unsigned id)
{
    printf("clock %u/%u step %u due %d\n", tid, id, clock->step, clock->is_due);
    for (uint32_t i = 0; i < clock->late_count; i++) {
        printf("late %u/%u freed by %u", tid, id, clock->late_frees[i].free_stack);
        print_site(clock->late_frees[i].site);
        print_birth(model, &clock->late_frees[i].born);
    }
}

static void print_thread(const struct model *model, const struct thread_state *thread)
{
    printf("thread %u from %" PRIu64 " last call %" PRIu64 " launches %" PRIu64 " peak %" PRIu64 "\n",
           thread->thread->tid, thread->start_time, thread->last_call_time, thread->steps.launches,
           thread->peak_bytes);
    printf("allocations %u %" PRIu64 "\n", thread->thread->tid, thread->allocations);
    for (const struct share *share = thread->shares; share; share = share->next)
        if (share->allocations)
            printf("share %u/%u %" PRIu64 " %" PRIu64 "\n", thread->thread->tid, share->device,
                   share->allocations, share->device_allocations);
    for (unsigned id = 0; id < CLOCK_COUNT; id++)
        print_clock(model, &thread->steps.clocks[id], thread->thread->tid, id);
}

static void print_open_range(void *unused, struct model *model, const struct range_run *run)
{
    g_autofree char *path = range_path(run->range);

    (void)unused, (void)model;
    if (run->is_unfinished && !run->thread->ended)
        printf("open range %s from %" PRIu64 "\n", path, run->start_time);
}

int main(int argc, char **argv)
{
    struct job *job = job_new();
    struct selection everything = {0};

    if (argc < 2 || !inputs_open(job, argv + 1) || !selection_resolve(&everything, job))
        return 2;
    struct model *model = model_new(job, &everything);
    model_observe(model, (struct observer){.range_ended = print_open_range});
    model_replay(model);
    FOR_EACH_BLOCK (block, model)
        if (block_survives(block))
            print_block(model, block);
    FOR_EACH (const struct site, site, model->sites)
        print_figures(site);
    FOR_EACH (const struct thread_state, thread, model->threads)
        if (thread && !thread->ended)
            print_thread(model, thread);
    FOR_EACH (const struct process_state, process, model->processes) {
        if (process->steps.shortages.first) {
            FOR_EACH_VALUE (const struct shortage, shortage, process->steps.shortages.first)
                printf("shortage at %" PRIu64 " of %" PRIu64 "\n", shortage->ordinal, shortage->size);
        }
        printf("process ordinal %" PRIu64 " marked %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
               process->ordinal, process->steps.marked, process->steps.first_mark, process->steps.last_mark,
               process->steps.longest_marked);
        print_clock(model, &process->steps.clock, 0, 0);
    }
    return 0;
}

/* Workers are real threads that run one at a time, in an order that the seed decides. So their calls are
 * interleaved even on one core, and in the same way in every run. */
#include "turns.h"
#include "score.h"

#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>

#define NOBODY (-1)

static sem_t turns[SCORE_MOST_THREADS];
static bool has_ended[SCORE_MOST_THREADS];
static int worker_count;
static void (*common_work)(int worker);
static __thread int this_worker = NOBODY;

static int choose_another_worker(void)
{
    int first = chance_below(worker_count);

    for (int i = 0; i < worker_count; i++) {
        int worker = (first + i) % worker_count;
        if (worker != this_worker && !has_ended[worker])
            return worker;
    }
    return NOBODY;
}

static void wait_for_turn(void)
{
    while (sem_wait(&turns[this_worker]) != 0)
        continue;
}

void score_expect_workers(int count)
{
    if (count > SCORE_MOST_THREADS)
        abort();
    worker_count = count;
    for (int worker = 0; worker < count; worker++) {
        has_ended[worker] = false;
        sem_init(&turns[worker], 0, worker == 0);
    }
}

void score_worker_begins(int worker)
{
    this_worker = worker;
    wait_for_turn();
}

void score_worker_ends(void)
{
    int next = choose_another_worker();

    has_ended[this_worker] = true;
    this_worker = NOBODY;
    if (next != NOBODY)
        sem_post(&turns[next]);
}

void stop_taking_turns(void)
{
    this_worker = NOBODY;
}

void score_yield(void)
{
    if (this_worker == NOBODY)
        return;
    int next = choose_another_worker();
    if (next == NOBODY)
        return;
    sem_post(&turns[next]);
    wait_for_turn();
}

void score_lock(pthread_mutex_t *mutex)
{
    while (pthread_mutex_trylock(mutex) != 0)
        score_yield();
}

static void *run_worker(void *number)
{
    score_worker_begins((int)(intptr_t)number);
    common_work(this_worker);
    score_worker_ends();
    return NULL;
}

void score_on_these_threads(int count, void (*work)(int worker))
{
    pthread_t threads[SCORE_MOST_THREADS];

    if (count == 1) {
        work(0);
        return;
    }
    common_work = work;
    score_expect_workers(count);
    for (int worker = 0; worker < count; worker++)
        if (pthread_create(&threads[worker], NULL, run_worker, (void *)(intptr_t)worker) != 0)
            abort();
    for (int worker = 0; worker < count; worker++)
        pthread_join(threads[worker], NULL);
}

void score_on_threads(void (*work)(int worker))
{
    score_on_these_threads(score_threads(), work);
}

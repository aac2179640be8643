#include "read/ahead.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

enum {
    /* Each holds a batch, and a job may have thousands of traces. */
    MOST_ORDERS = 8,
    /* A smaller chunk is decoded in less time than it takes to wake a thread. */
    FEWEST_EVENTS = 512,
};

enum progress {
    ORDER_AT_REST,
    ORDER_WAITING,
    ORDER_BEGUN,
    ORDER_DONE,
};

/* The order for one chunk. Its copy of the source keeps its room for events from one chunk to the next. */
struct order {
    struct reader *reader;
    struct source *original; /* NULL while the order is unused */
    struct source source;
    struct process process;
    enum progress progress;
};

struct reader {
    pthread_t thread;
    bool has_tried_thread, has_thread;
    /* For `is_ending` and the orders' progress. ThreadSanitizer cannot see GLib's locks. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_ending;
    struct order orders[MOST_ORDERS];
};

static struct order *waiting_order(struct reader *reader)
{
    for (struct order *order = reader->orders; order < reader->orders + MOST_ORDERS; order++)
        if (order->progress == ORDER_WAITING)
            return order;
    return NULL;
}

static void *serve_orders(void *data)
{
    struct reader *reader = data;
    struct chunk_space *space = chunk_space_new();

    pthread_mutex_lock(&reader->lock);
    while (!reader->is_ending) {
        struct order *order = waiting_order(reader);
        if (!order) {
            pthread_cond_wait(&reader->changed, &reader->lock);
            continue;
        }
        order->progress = ORDER_BEGUN;
        pthread_mutex_unlock(&reader->lock);
        bool is_done = trace_read_events(&order->source, space);
        g_clear_pointer(&order->process.gap, g_free);
        pthread_mutex_lock(&reader->lock);
        order->progress = is_done ? ORDER_DONE : ORDER_AT_REST;
        pthread_cond_signal(&reader->changed);
    }
    pthread_mutex_unlock(&reader->lock);
    chunk_space_free(space);
    return NULL;
}

static bool may_use_several_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) > 1;
}

/* The thread blocks every signal, so that one still interrupts whatever the main thread waits for. */
static bool has_thread(struct reader *reader)
{
    sigset_t all, before;

    if (reader->has_tried_thread)
        return reader->has_thread;
    reader->has_tried_thread = true;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    reader->has_thread =
        may_use_several_cores() && pthread_create(&reader->thread, NULL, serve_orders, reader) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return reader->has_thread;
}

struct reader *reader_new(void)
{
    struct reader *reader = g_new0(struct reader, 1);

    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->changed, NULL);
    return reader;
}

void reader_free(struct reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    reader->is_ending = true;
    pthread_cond_signal(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
    if (reader->has_thread)
        pthread_join(reader->thread, NULL);
    for (struct order *order = reader->orders; order < reader->orders + MOST_ORDERS; order++) {
        if (order->original)
            order->original->order = NULL;
        g_free(order->source.events);
    }
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->lock);
    g_free(reader);
}

/* Format 1 defines a pool in the event that first names it. */
static bool is_worth_reading_ahead(const struct source *source)
{
    return source->stage == READING_CHUNKS && source->count >= FEWEST_EVENTS && source->descriptor >= 0 &&
           source->offset < source->limit && source->header.version > 1;
}

static struct order *unused_order(struct reader *reader)
{
    for (struct order *order = reader->orders; order < reader->orders + MOST_ORDERS; order++)
        if (!order->original)
            return order;
    return NULL;
}

void read_ahead(struct reader *reader, struct source *source)
{
    struct order *order = is_worth_reading_ahead(source) && has_thread(reader) ? unused_order(reader) : NULL;

    if (!order)
        return;
    struct event *events = order->source.events;
    size_t room = order->source.room;
    order->reader = reader;
    order->original = source;
    order->source = *source;
    order->process = *source->process;
    order->source.events = events;
    order->source.room = room;
    order->source.count = 0;
    order->source.process = &order->process;
    order->process.gap = NULL;
    source->order = order;
    pthread_mutex_lock(&reader->lock);
    order->progress = ORDER_WAITING;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->changed);
}

/* Returns whether the order was done. One that a busy machine has not let the thread begin is taken back. */
static bool wait_for(struct order *order)
{
    struct reader *reader = order->reader;

    pthread_mutex_lock(&reader->lock);
    while (order->progress == ORDER_BEGUN)
        pthread_cond_wait(&reader->changed, &reader->lock);
    bool is_done = order->progress == ORDER_DONE;
    order->progress = ORDER_AT_REST;
    pthread_mutex_unlock(&reader->lock);
    return is_done;
}

bool read_ahead_take(struct source *source)
{
    struct order *order = g_steal_pointer(&source->order);

    if (!order)
        return false;
    order->original = NULL;
    if (!wait_for(order))
        return false;
    struct source *copy = &order->source;
    struct event *spare = source->events;
    size_t spare_room = source->room;
    source->events = copy->events;
    source->room = copy->room;
    source->count = copy->count;
    source->offset = copy->offset;
    source->defined_until = copy->defined_until;
    source->next_position = copy->next_position;
    source->last_time = copy->last_time;
    source->process->has_unknown_kinds |= order->process.has_unknown_kinds;
    copy->events = spare;
    copy->room = spare_room;
    return true;
}

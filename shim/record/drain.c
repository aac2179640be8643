/* From the ring to the trace. Writers do this themselves: a helper thread would take signals meant for the
 * program, and would be missing after a fork. */
#include <sched.h>
#include <time.h>

#include "record/encode.h"
#include "record/message.h"
#include "record/recorder.h"
#include "record/side_stack.h"

enum {
    SHORTEST_PAUSE_NS = 500 * 1000,
    LONGEST_PAUSE_NS = 20 * 1000 * 1000,
    /* A sum of pauses, not a reading of the clock, so that stopping the whole process uses up none of it. */
    PATIENCE_NS = 500 * 1000 * 1000,
};

void recorder_save_header(struct recorder *recorder)
{
    recorder->output.file.header.lost_events =
        __atomic_load_n(&recorder->ring.header->lost_events, __ATOMIC_RELAXED);
    trace_file_write_header(&recorder->output.file);
}

/* The first loss ends the recording: a whole prefix can be judged, and a trace with holes cannot. */
static void stop(struct recorder *recorder, int error)
{
    const char *reason = error == EOVERFLOW ? "it has reached GPUTRACE_MAX_SIZE"
                         : error == ESTALE  ? "something else removed or changed it"
                                            : error_text(error);

    message("cannot extend %s: %s; the program continues, later events are lost", recorder->output.file.path,
            reason);
    __atomic_store_n(&recorder->stopped, true, __ATOMIC_RELAXED);
    folding_pause(&recorder->output.folding);
    recorder->output.file.header.loss_error = (uint16_t)error;
    recorder_save_header(recorder);
}

bool recorder_append(struct recorder *recorder, struct chunk_header *chunk)
{
    if (recorder->stopped)
        return false;
    int error = trace_file_append(&recorder->output.file, chunk);
    if (error)
        stop(recorder, -error);
    return !error;
}

/* A process that is ending has no time to finish a fold. */
static void fold_if_due(struct recorder *recorder, size_t packed)
{
    struct trace_output *output = &recorder->output;

    if (output->file.header.length < output->folding.due || recorder->stopped ||
        output->file.header.end != END_OPEN)
        return;
    int error = folding_take_turn(&output->folding, &output->file, output->encoder, packed);
    if (error)
        stop(recorder, -error);
}

static void count_as_lost(const struct ring *ring, size_t count)
{
    uint64_t events = 0;

    for (size_t i = 0; i < count; i++)
        events += ring_is_finished(ring, ring_tail(ring) + i);
    __atomic_add_fetch(&ring->header->lost_events, events, __ATOMIC_RELAXED);
}

/* Appends a chunk of at most `count` positions from the ring's tail on, and returns how many it has. */
static size_t append_events(struct recorder *recorder, size_t count)
{
    struct trace_output *output = &recorder->output;
    const struct ring *ring = &recorder->ring;
    struct batch *batch = folding_offer_batch(&output->folding);

    if (!recorder_append(recorder, encode_events(output->encoder, ring, ring_tail(ring), &count, batch)))
        count_as_lost(ring, count);
    else if (batch)
        folding_accept_batch(&output->folding);
    return count;
}

/* The tail moves only after the write, so at every moment an event is in the ring, the trace, or both. A slot
 * that was given up can end a chunk early, and the packer goes on past it. It stops after a lap, since other
 * threads may never let it catch up. */
static void pack(struct recorder *recorder)
{
    const struct ring *ring = &recorder->ring;
    size_t count, packed = 0;

    do {
        count = ring_peek(ring, CHUNK_MAX_EVENTS);
        if (count)
            count = append_events(recorder, count);
        ring_consume(ring, count);
        packed += count;
    } while (count && packed < RING_SLOTS && ring_head(ring) - ring_tail(ring) >= STRETCH_SLOTS / 2 &&
             recorder->output.file.header.length < recorder->output.folding.due);
    if (packed)
        fold_if_due(recorder, packed);
    if (recorder->output.file.header.end != END_OPEN)
        recorder_save_header(recorder);
}

/* Never waits with the lock held: the writer that it waits for may need the lock. So whoever has the lock is
 * making progress, and can be waited for. */
void recorder_drain(struct recorder *recorder, uint64_t until)
{
    const struct ring *ring = &recorder->ring;
    long waited = 0;

    for (uint64_t tail = ring_tail(ring); tail < until;) {
        pthread_mutex_lock(&recorder->output.lock);
        /* A writer that a whole ring has passed is not running. In a signal handler it may be this very
         * thread. */
        bool lapped = ring_head(ring) - tail > ring->slot_count;
        if (ring_tail(ring) == tail && (lapped || waited >= PATIENCE_NS || this_thread.writing > 1))
            ring_abandon_tail(ring);
        if (ring_tail(ring) < until)
            pack(recorder);
        pthread_mutex_unlock(&recorder->output.lock);
        if (ring_tail(ring) != tail) {
            tail = ring_tail(ring);
            waited = 0;
            continue;
        }
        /* Doubling, so that a crowd of waiters leaves the processor to the writer that they wait for. */
        long pause = waited < SHORTEST_PAUSE_NS  ? SHORTEST_PAUSE_NS
                     : waited < LONGEST_PAUSE_NS ? waited
                                                 : LONGEST_PAUSE_NS;
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
        waited += pause;
    }
}

struct request {
    struct recorder *recorder;
    uint64_t until;
};

static void drain_request(void *argument)
{
    struct request *request = argument;

    recorder_drain(request->recorder, request->until);
}

static void drain_until(struct recorder *recorder, uint64_t until)
{
    while (ring_tail(&recorder->ring) < until &&
           !run_on_side_stack(drain_request, &(struct request){recorder, until}))
        sched_yield();
}

void recorder_make_room(struct recorder *recorder, uint64_t position)
{
    if (!ring_has_room(&recorder->ring, position))
        drain_until(recorder, position - recorder->ring.slot_count + 1);
}

static void pack_unless_busy(void *argument)
{
    struct recorder *recorder = argument;

    if (pthread_mutex_trylock(&recorder->output.lock) == 0) {
        pack(recorder);
        pthread_mutex_unlock(&recorder->output.lock);
    }
}

void recorder_after_commit(struct recorder *recorder, uint64_t position)
{
    if (__atomic_load_n(&recorder->direct, __ATOMIC_RELAXED))
        drain_until(recorder, position + 1);
    else
        run_on_side_stack(pack_unless_busy, recorder);
}

#include "read/stream.h"

#include "read/ahead.h"
#include "text/progress.h"

/* A binary heap of sources, by the time before which each has no more events. */
struct waiting {
    uint64_t time;
    struct source *source;
};

static bool earlier(const struct waiting *left, const struct waiting *right)
{
    return left->time != right->time ? left->time < right->time
                                     : left->source->process->id < right->source->process->id;
}

static void sift_down(struct stream *stream, size_t at)
{
    struct waiting *heap = stream->heap;

    for (size_t child; (child = 2 * at + 1) < stream->size; at = child) {
        child += child + 1 < stream->size && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &heap[at]))
            return;
        struct waiting swapped = heap[at];
        heap[at] = heap[child];
        heap[child] = swapped;
    }
}

void stream_start(struct stream *stream, struct job *job)
{
    FOR_EACH (struct source, source, job->sources)
        source_rewind(source);
    stream_resume(stream, job);
}

void stream_resume(struct stream *stream, struct job *job)
{
    *stream = (struct stream){.heap = g_new(struct waiting, job->sources->len), .reader = reader_new()};
    FOR_EACH (struct source, source, job->sources)
        if (process_is_selected(job, source->process))
            stream->heap[stream->size++] = (struct waiting){source->process->start_time, source};
    for (size_t at = stream->size; at--;)
        sift_down(stream, at);
}

void stream_measure(const struct job *job, uint64_t *read, uint64_t *whole)
{
    *read = *whole = 0;
    FOR_EACH (const struct source, source, job->sources) {
        if (!process_is_selected(job, source->process))
            continue;
        *read += MIN(source->offset, source->limit);
        *whole += source->limit;
    }
}

static bool refill(struct stream *stream, struct source *source)
{
    uint64_t read, whole;

    if (!source_refill(source))
        return false;
    read_ahead(stream->reader, source);
    if (progress_is_due()) {
        stream_measure(source->job, &read, &whole);
        progress_show("reading", read, whole);
    }
    return true;
}

bool stream_next(struct stream *stream, struct batch *batch)
{
    while (stream->size) {
        struct waiting *first = &stream->heap[0];
        struct source *source = first->source;

        if (source->next == source->count && !refill(stream, source)) {
            *first = stream->heap[--stream->size];
            sift_down(stream, 0);
            continue;
        }
        first->time = source->events[source->next].time;
        sift_down(stream, 0);
        if (first->source != source)
            continue;
        uint64_t until = UINT64_MAX;
        for (size_t child = 1; child <= 2 && child < stream->size; child++)
            until = MIN(until, stream->heap[child].time);
        size_t end = until == UINT64_MAX ? source->count : source->next + 1;
        while (end < source->count && source->events[end].time <= until)
            end++;
        *batch = (struct batch){source->process, &source->events[source->next], end - source->next};
        source->next = end;
        return true;
    }
    progress_wipe();
    return false;
}

void stream_finish(struct stream *stream)
{
    g_clear_pointer(&stream->reader, reader_free);
    g_clear_pointer(&stream->heap, g_free);
    stream->size = 0;
}

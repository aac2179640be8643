#include "record/open.h"

#include <sys/mman.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/encode.h"
#include "record/message.h"
#include "record/settings.h"
#include "record/side_stack.h"
#include "record/trace_path.h"

static int open_trace(struct trace_file *file, const char *output, const struct run *run)
{
    bool foreign = false;
    int result = trace_path_expand(output, run, file->path);

    if (result == 0)
        result = trace_path_claim(file->path, run, &foreign);
    if (result < 0)
        return result;
    if (foreign)
        message("%s is not a trace of yours and stays as it is; recording to %s", output, file->path);
    file->max_size = settings()->max_size;
    result = trace_file_begin(file, result, run->began);
    if (result < 0) {
        unlink(file->path);
        trace_file_close(file);
    }
    return result < 0 ? result : foreign;
}

static int open_ring(struct recorder *recorder, bool announced)
{
    struct trace_file *file = &recorder->output.file;
    void *memory = NULL;
    int error = -trace_file_map_ring(file, ring_bytes(RING_SLOTS), &memory);

    if (error) {
        recorder->direct = true;
        memory = map_pages(ring_bytes(RING_SLOTS));
        if (!memory) {
            unlink(file->path);
            trace_file_close(file);
            return -ENOMEM;
        }
    }
    ring_init(&recorder->ring, memory, RING_SLOTS, file->header.token);
    /* Want of room gets its one warning when it costs an event. */
    if (error && (!settings()->quiet || (error != ENOSPC && error != EFBIG && error != EDQUOT)))
        message("recording to %s, slowly: its ring cannot be mapped (%s)", file->path, error_text(error));
    else if (!settings()->quiet && !announced)
        message("recording to %s", file->path);
    return 0;
}

struct recorder *recorder_open(const char *output, const struct run *run)
{
    struct recorder *recorder = map_pages(sizeof *recorder);
    int result = -ENOMEM;

    if (recorder && (recorder->output.encoder = encoder_create())) {
        recorder->pid = getpid();
        folding_init(&recorder->output.folding, settings()->keep);
        result = open_trace(&recorder->output.file, output, run);
    }
    if (result >= 0)
        result = open_ring(recorder, result);
    if (result == 0)
        return recorder;
    message("cannot record to %s: %s; the program runs untraced",
            recorder && recorder->output.file.path[0] ? recorder->output.file.path : output,
            result == -ESPIPE ? "not a regular file" : error_text(-result));
    return NULL;
}

/* Events may still come, from other threads and later destructors; they are appended one by one. */
void recorder_close(struct recorder *recorder, enum process_end end, int status)
{
    struct trace_header *header = &recorder->output.file.header;

    __atomic_store_n(&recorder->direct, true, __ATOMIC_SEQ_CST);
    recorder_drain(recorder, ring_head(&recorder->ring));
    pthread_mutex_lock(&recorder->output.lock);
    folding_pause(&recorder->output.folding);
    header->end = (uint16_t)end;
    header->exit_status = status;
    header->end_time = end == END_OPEN ? 0 : clock_read(CLOCK_MONOTONIC);
    header->end_wall = end == END_OPEN ? 0 : clock_read(CLOCK_REALTIME);
    recorder_save_header(recorder);
    trace_file_remove_ring(&recorder->output.file);
    pthread_mutex_unlock(&recorder->output.lock);
}

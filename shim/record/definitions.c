#include "record/definitions.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/run.h"

enum {
    LONGEST_STRING = 8192,
    /* Room for the longest stack, or for four strings. */
    BODY_BYTES = 4 * (LONGEST_STRING + 64),
    /* The record's type, length and id. */
    LEAD_BYTES = 3 * VARINT_MAX_BYTES,
};

struct body {
    uint8_t *end;
    uint8_t bytes[BODY_BYTES];
};

static void put_number(struct body *body, uint64_t value)
{
    body->end = put_varint(body->end, value);
}

static void put_bytes(struct body *body, const void *bytes, size_t size)
{
    size = size < LONGEST_STRING ? size : LONGEST_STRING;
    put_number(body, size);
    if (size)
        body->end = mempcpy(body->end, bytes, size);
}

static void put_string(struct body *body, const char *text)
{
    put_bytes(body, text, strnlen(text, LONGEST_STRING));
}

static void write_record(struct recorder *recorder, enum record_type type, uint64_t id,
                         const struct body *body)
{
    struct {
        struct chunk_header header;
        uint8_t payload[LEAD_BYTES + BODY_BYTES];
    } chunk;
    uint8_t id_bytes[VARINT_MAX_BYTES];
    size_t id_size = (size_t)(put_varint(id_bytes, id) - id_bytes), size = (size_t)(body->end - body->bytes);
    uint8_t *out = put_varint(put_varint(chunk.payload, type), id_size + size);

    out = mempcpy(mempcpy(out, id_bytes, id_size), body->bytes, size);
    uint32_t total = (uint32_t)(out - chunk.payload);
    chunk.header = (struct chunk_header){.type = CHUNK_RECORDS, .stored_size = total, .plain_size = total};
    pthread_mutex_lock(&recorder->output.lock);
    recorder_append(recorder, &chunk.header);
    pthread_mutex_unlock(&recorder->output.lock);
}

static uint32_t write_once(struct recorder *recorder, enum record_type type, uint32_t *last_id,
                           const struct body *body)
{
    uint32_t id = 0;

    pthread_mutex_lock(&recorder->ids.lock);
    struct intern_entry *entry =
        intern(&recorder->ids.by_content, type, body->bytes, (size_t)(body->end - body->bytes));
    if (entry && !entry->id) {
        entry->id = ++*last_id;
        write_record(recorder, type, entry->id, body);
    }
    if (entry)
        id = entry->id;
    pthread_mutex_unlock(&recorder->ids.lock);
    return id;
}

/* An initialiser would zero all of the body's bytes. */
#define EMPTY_BODY(name)                                                                                     \
    struct body name;                                                                                        \
    (name).end = (name).bytes

static void put_command_line(struct body *body, pid_t pid)
{
    char text[LONGEST_STRING];
    ssize_t size = 0;

    snprintf(text, sizeof text, "/proc/%d/cmdline", pid);
    int descriptor = open(pid == getpid() ? "/proc/self/cmdline" : text, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        size = read(descriptor, text, sizeof text);
        close(descriptor);
    }
    put_bytes(body, text, size > 0 ? (size_t)size : 0);
}

void define_process(struct recorder *recorder, pid_t pid, unsigned flags, uint64_t started)
{
    char host[HOST_NAME_MAX + 1] = "";
    EMPTY_BODY(body);

    gethostname(host, sizeof host - 1);
    put_number(&body, flags);
    put_number(&body, started);
    put_number(&body, clock_read(CLOCK_MONOTONIC));
    put_number(&body, clock_read(CLOCK_REALTIME));
    put_string(&body, host);
    put_string(&body, current_run()->folder);
    put_command_line(&body, pid);
    recorder->ids.last_pool = FIRST_POOL_HEAP - 1;
    write_record(recorder, RECORD_PROCESS, (uint64_t)pid, &body);
}

void define_thread(struct recorder *recorder, uint32_t id, pid_t tid, const char *name, bool from_runtime)
{
    EMPTY_BODY(body);

    put_number(&body, (uint64_t)tid);
    put_string(&body, name);
    put_number(&body, from_runtime);
    write_record(recorder, RECORD_THREAD, id, &body);
}

void define_device(struct recorder *recorder, unsigned id, const struct device_description *device)
{
    EMPTY_BODY(body);

    put_string(&body, device->api);
    put_number(&body, device->ordinal);
    put_number(&body, device->capacity);
    put_string(&body, device->name);
    put_string(&body, device->platform);
    put_bytes(&body, device->uuid, device->has_uuid ? DEVICE_UUID_SIZE : 0);
    put_number(&body, device->budget);
    write_record(recorder, RECORD_DEVICE, id, &body);
}

void define_notice(struct recorder *recorder, bool blind, const char *text)
{
    EMPTY_BODY(body);

    put_string(&body, text);
    write_record(recorder, RECORD_NOTICE, blind, &body);
}

void define_setting(struct recorder *recorder, const char *name, const char *value)
{
    EMPTY_BODY(body);

    put_string(&body, name);
    put_string(&body, value);
    write_record(recorder, RECORD_SETTING, 0, &body);
}

void define_cell(struct recorder *recorder, const char *file, unsigned number, unsigned run, const char *text)
{
    for (size_t offset = 0, size = strlen(text); offset < size; offset += LONGEST_STRING) {
        EMPTY_BODY(body);

        put_string(&body, file);
        put_number(&body, run);
        put_number(&body, offset);
        put_string(&body, text + offset);
        write_record(recorder, RECORD_CELL, number, &body);
    }
}

uint32_t define_kind(struct recorder *recorder, const struct kind *kind, uint32_t parent)
{
    EMPTY_BODY(body);

    put_string(&body, kind->name);
    put_string(&body, kind->api);
    put_string(&body, kind->noun);
    put_string(&body, kind->free_function);
    put_number(&body, parent);
    put_number(&body, kind->traits);
    return write_once(recorder, RECORD_KIND, &recorder->ids.last_kind, &body);
}

uint32_t define_call(struct recorder *recorder, const char *name, const char *view_noun)
{
    EMPTY_BODY(body);

    put_string(&body, name);
    put_string(&body, view_noun);
    return write_once(recorder, RECORD_CALL, &recorder->ids.last_call, &body);
}

uint32_t define_module(struct recorder *recorder, const struct module_description *module)
{
    struct stat status = {0};
    EMPTY_BODY(body);

    /* Without a build id, size and time are all that can show a rebuild. */
    if (!module->build_id_size)
        stat(module->path, &status);
    put_string(&body, module->path);
    put_bytes(&body, module->build_id, module->build_id_size);
    put_number(&body, module->is_program);
    put_number(&body, (uint64_t)status.st_size);
    put_number(&body, (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec);
    return write_once(recorder, RECORD_MODULE, &recorder->ids.last_place, &body);
}

uint32_t define_function(struct recorder *recorder, enum language language, const char *name,
                         const char *file)
{
    EMPTY_BODY(body);

    put_number(&body, language);
    put_string(&body, name);
    put_string(&body, file);
    return write_once(recorder, RECORD_FUNCTION, &recorder->ids.last_place, &body);
}

uint32_t define_stack(struct recorder *recorder, const struct frame *frames, size_t count, bool cut)
{
    EMPTY_BODY(body);

    put_number(&body, cut);
    put_number(&body, count);
    for (size_t i = 0; i < count; i++) {
        put_number(&body, frames[i].place);
        put_number(&body, frames[i].offset);
    }
    return write_once(recorder, RECORD_STACK, &recorder->ids.last_stack, &body);
}

uint32_t define_joined_stack(struct recorder *recorder, uint32_t inner, uint32_t outer)
{
    EMPTY_BODY(body);

    put_number(&body, inner);
    put_number(&body, outer);
    return write_once(recorder, RECORD_JOINED_STACK, &recorder->ids.last_stack, &body);
}

uint32_t define_text(struct recorder *recorder, const char *text)
{
    EMPTY_BODY(body);

    put_string(&body, text);
    return write_once(recorder, RECORD_TEXT, &recorder->ids.last_text, &body);
}

uint32_t define_heap(struct recorder *recorder, const char *name, unsigned device)
{
    EMPTY_BODY(body);

    put_string(&body, name);
    put_number(&body, device);
    return write_once(recorder, RECORD_HEAP, &recorder->ids.last_pool, &body);
}

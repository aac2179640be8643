/* Definitions. Fields after the known ones are skipped, and so is an optional record of an unknown type. */
#include "read/source.h"

enum {
    /* Threads take their ids in one order and may write them in another. */
    ID_SLACK = 1 << 16,
};

static const char *take_string(struct source *source, struct cursor *body)
{
    struct cursor text = take_bytes(body);

    return job_string(source->job, (const char *)text.at, cursor_left(&text));
}

static const char *take_path(struct source *source, struct cursor *body)
{
    struct cursor text = take_bytes(body);

    return job_bytes(source->job, (const char *)text.at, cursor_left(&text));
}

static const char *take_hex(struct source *source, struct cursor *body, bool as_uuid)
{
    struct cursor bytes = take_bytes(body);
    g_autoptr(GString) hex = g_string_new("");

    for (size_t i = 0; i < cursor_left(&bytes); i++)
        g_string_append_printf(hex, as_uuid && i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
                               bytes.at[i]);
    return job_string(source->job, hex->str, hex->len);
}

static bool define_next(GArray *map, uint64_t id, uint32_t value)
{
    if (id != map->len)
        return false;
    g_array_append_val(map, value);
    return true;
}

static bool read_process(struct source *source, uint64_t pid, struct cursor *body)
{
    struct process *process = source->process;

    if (source->has_process_record)
        return false;
    process->pid = (uint32_t)pid;
    process->flags = (unsigned)take_number(body);
    source->start_monotonic = take_number(body);
    source->anchor_time = take_number(body);
    process->began_wall = source->anchor_wall = take_number(body);
    process->host = take_string(source, body);
    process->folder = take_path(source, body);
    for (struct cursor line = take_bytes(body); cursor_left(&line);) {
        size_t length = strnlen((const char *)line.at, cursor_left(&line));
        g_ptr_array_add(process->argv, (gpointer)job_string(source->job, (const char *)line.at, length));
        line.at += MIN(length + 1, cursor_left(&line));
    }
    if (process->flags & (PROCESS_FORKED | PROCESS_ATTACHED))
        process->omissions |= OMITS_OLDER_BLOCKS;
    source->has_process_record = true;
    return true;
}

static bool read_thread(struct source *source, uint64_t id, struct cursor *body)
{
    uint32_t tid = (uint32_t)take_number(body);
    const char *name = take_string(source, body);
    bool from_runtime = take_number(body);
    struct thread *thread = g_hash_table_lookup(source->thread_by_tid, GUINT_TO_POINTER(tid));

    if (id > source->job->threads->len + source->fold.threads + ID_SLACK)
        return false;
    if (id) {
        g_array_set_size(source->threads, MAX(source->threads->len, (guint)id + 1));
        uint32_t *known = &g_array_index(source->threads, uint32_t, id);
        thread = *known && *known != source->forgotten_thread
                     ? job_thread(source->job, *known)
                     : job_add_thread(source->job, source->process, tid);
        *known = thread->id;
        g_hash_table_insert(source->thread_by_tid, GUINT_TO_POINTER(tid), thread);
    }
    if (thread && (from_runtime || !thread->named_by_runtime)) {
        thread->named_by_runtime = from_runtime;
        job_name_thread(thread, name);
    }
    return true;
}

static bool has_device(const struct source *source, uint32_t id)
{
    FOR_EACH_VALUE (uint32_t, known, source->devices)
        if (*known == id)
            return true;
    return false;
}

static bool read_device(struct source *source, uint64_t id, struct cursor *body)
{
    struct device device = {.api = take_string(source, body), .host = source->process->host};

    device.number = (unsigned)take_number(body);
    device.capacity = take_number(body);
    device.name = take_string(source, body);
    g_autofree char *position = g_strdup_printf("%s\n%u", take_string(source, body), device.number);
    const char *uuid = take_hex(source, body, true);
    device.uuid = *uuid ? uuid : NULL;
    device.budget = cursor_left(body) ? take_number(body) : 0;
    if (id > UINT8_MAX)
        return false;
    struct device *known = job_add_device(source->job, &device, device.uuid ?: position);
    /* Some OpenCL drivers give all their devices one UUID. */
    if (known->api == device.api && known->number != device.number && has_device(source, known->id))
        known = job_add_device(source->job, &device, position);
    id_map_set(source->heaps, (uint32_t)id, job_add_heap(source->job, NULL, (uint16_t)known->id));
    return define_next(source->devices, id, known->id);
}

static bool read_heap(struct source *source, uint64_t id, struct cursor *body)
{
    const char *name = take_string(source, body);
    uint64_t device = take_number(body);

    if (id < FIRST_POOL_HEAP || device >= source->devices->len)
        return false;
    /* No event can name a later one, and the shim has said so. */
    if (id <= UINT16_MAX)
        id_map_set(source->heaps, (uint32_t)id,
                   job_add_heap(source->job, name, (uint16_t)id_map_get(source->devices, device)));
    return true;
}

void source_define_kind(struct source *source, unsigned id, struct kind kind)
{
    unsigned parent = id_map_get(source->kinds, kind.parent);

    if ((kind.traits & REQUIRED_TRAITS & ~KNOWN_TRAITS) || (kind.parent && !parent))
        return;
    kind.parent = parent;
    id_map_set(source->kinds, id, job_add_kind(source->job, kind));
}

static bool read_kind(struct source *source, uint64_t id, struct cursor *body)
{
    struct kind kind = {.name = take_string(source, body)};

    kind.api = take_string(source, body);
    kind.noun = take_string(source, body);
    kind.free_function = take_string(source, body);
    kind.parent = (unsigned)take_number(body);
    kind.traits = take_number(body);
    if (!id || id > UINT8_MAX)
        return false;
    source_define_kind(source, (unsigned)id, kind);
    return true;
}

static bool read_call(struct source *source, uint64_t id, struct cursor *body)
{
    const char *name = take_string(source, body), *view_noun = take_string(source, body);

    if (!id || id > UINT16_MAX)
        return false;
    id_map_set(source->calls, (uint32_t)id, job_add_call(source->job, name, view_noun));
    return true;
}

static bool read_setting(struct source *source, uint64_t unused, struct cursor *body)
{
    struct process *process = source->process;
    const char *name = take_string(source, body), *value = take_string(source, body);

    (void)unused;
    process->settings = process->settings ?: g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(process->settings, (gpointer)name, (gpointer)value);
    return true;
}

static bool define_place(struct source *source, uint64_t id, const struct place *place)
{
    if (id != source->places->len)
        return false;
    g_ptr_array_add(source->places, job_add_place(source->job, place));
    return true;
}

static bool read_module(struct source *source, uint64_t id, struct cursor *body)
{
    struct place place = {.path = take_path(source, body)};

    place.build_id = take_hex(source, body, false);
    place.is_program = take_number(body);
    place.size = take_number(body);
    place.modified = take_number(body);
    return define_place(source, id, &place);
}

static bool read_function(struct source *source, uint64_t id, struct cursor *body)
{
    uint64_t language = take_number(body);
    struct place place = {.language = language <= LANGUAGE_JAVA ? language : LANGUAGE_NATIVE, .build_id = ""};

    place.function = take_string(source, body);
    place.path = job_python_file(source->job, take_string(source, body));
    return define_place(source, id, &place);
}

static bool read_stack(struct source *source, uint64_t id, struct cursor *body)
{
    struct frame frames[STACK_MAX_FRAMES];
    bool cut = take_number(body);
    uint64_t count = take_number(body);

    if (count > STACK_MAX_FRAMES)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t place = take_number(body);
        if (place >= source->places->len)
            return false;
        frames[i] = (struct frame){source->places->pdata[place], take_number(body)};
    }
    return define_next(source->stacks, id, job_add_stack(source->job, frames, count, cut)->id);
}

static bool read_joined_stack(struct source *source, uint64_t id, struct cursor *body)
{
    struct frame frames[STACK_MAX_FRAMES];
    size_t count = 0;
    bool cut = false;

    for (unsigned part = 0; part < 2; part++) {
        uint64_t number = take_number(body);
        if (number >= source->stacks->len)
            return false;
        const struct stack *stack = job_stack(source->job, g_array_index(source->stacks, uint32_t, number));
        size_t kept = MIN(stack->count, STACK_MAX_FRAMES - count);
        memcpy(&frames[count], stack->frames, kept * sizeof *frames);
        count += kept;
        cut |= stack->cut || kept < stack->count;
    }
    struct stack *joined = job_add_stack(source->job, frames, count, cut);
    joined->is_joined = true;
    return define_next(source->stacks, id, joined->id);
}

static bool read_text(struct source *source, uint64_t id, struct cursor *body)
{
    g_ptr_array_add(source->job->texts, (gpointer)take_string(source, body));
    return define_next(source->texts, id, source->job->texts->len - 1);
}

/* No verdict depends on a cell's record, so one that makes no sense is passed over. */
static void read_cell(struct source *source, struct cursor *body)
{
    uint64_t number = take_number(body);
    const char *file = job_python_file(source->job, take_string(source, body));
    uint64_t run = take_number(body), offset = take_number(body);
    struct cursor piece = take_bytes(body);
    struct cell *cell = g_hash_table_lookup(source->job->cells, file);

    if (body->failed || offset > (cell ? cell->text->len : 0))
        return;
    if (!cell) {
        cell = g_memdup2(&(struct cell){.number = (unsigned)number, .text = g_string_new("")}, sizeof *cell);
        g_hash_table_insert(source->job->cells, (gpointer)file, cell);
    }
    cell->runs += (unsigned)run > cell->last_run;
    cell->last_run = MAX(cell->last_run, (unsigned)run);
    g_string_append_len(g_string_truncate(cell->text, offset), (const char *)piece.at,
                        (gssize)cursor_left(&piece));
}

static bool read_notice(struct source *source, uint64_t blind, struct cursor *body)
{
    job_warn(source->job, "pid %u: %s", source->process->pid, take_string(source, body));
    source->process->blind |= blind != 0;
    return true;
}

static const char *take_optional(struct source *source, struct cursor *body)
{
    const char *text = take_string(source, body);

    return *text ? text : NULL;
}

static bool read_symbol(struct source *source, uint64_t id, struct cursor *body)
{
    if (!id || id >= source->places->len)
        return false;
    struct place *place = source->places->pdata[id];
    uint64_t offset = take_number(body), count = take_number(body);
    if (!count || count > STACK_MAX_FRAMES)
        return false;
    GArray *symbols = g_array_new(false, false, sizeof(struct packed_symbol));
    while (count-- && !body->failed) {
        struct packed_symbol symbol = {.function = take_optional(source, body)};
        symbol.file = take_optional(source, body);
        symbol.path = take_optional(source, body);
        symbol.line = (unsigned)take_number(body);
        g_array_append_val(symbols, symbol);
    }
    if (!place->packed_symbols)
        place->packed_symbols = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_hash_table_insert(place->packed_symbols, (gpointer)offset, symbols);
    return true;
}

bool records_read(struct source *source, struct cursor payload)
{
    static bool (*const readers[RECORD_TYPE_COUNT])(struct source *, uint64_t, struct cursor *) = {
        [RECORD_PROCESS] = read_process,   [RECORD_THREAD] = read_thread,
        [RECORD_DEVICE] = read_device,     [RECORD_MODULE] = read_module,
        [RECORD_FUNCTION] = read_function, [RECORD_STACK] = read_stack,
        [RECORD_TEXT] = read_text,         [RECORD_NOTICE] = read_notice,
        [RECORD_SYMBOL] = read_symbol,     [RECORD_KIND] = read_kind,
        [RECORD_CALL] = read_call,         [RECORD_HEAP] = read_heap,
        [RECORD_SETTING] = read_setting,   [RECORD_JOINED_STACK] = read_joined_stack,
    };

    while (cursor_left(&payload)) {
        uint64_t type = take_number(&payload);
        struct cursor body = take_bytes(&payload);

        if (payload.failed)
            return false;
        if (type == RECORD_CELL)
            read_cell(source, &body);
        if (type >= FIRST_OPTIONAL)
            continue;
        if (type >= G_N_ELEMENTS(readers) || !readers[type])
            return source_meets_unknown(source, "a record of type", type);
        if ((type != RECORD_PROCESS && !source->has_process_record) ||
            !readers[type](source, take_number(&body), &body) || body.failed)
            return false;
    }
    return true;
}

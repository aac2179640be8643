#include "read/job.h"

#include <signal.h>

#include "read/source.h"

enum {
    MOST_WARNINGS = 200,
    MOST_DEVICES = UINT16_MAX,
    KERNEL_NAME_LENGTH = 15,
};

static guint hash_stack(gconstpointer key)
{
    const struct stack *stack = key;

    return (guint)XXH3_64bits(stack->frames, stack->count * sizeof *stack->frames);
}

static gboolean same_stack(gconstpointer left, gconstpointer right)
{
    const struct stack *a = left, *b = right;

    return a->count == b->count && a->cut == b->cut &&
           memcmp(a->frames, b->frames, a->count * sizeof *a->frames) == 0;
}

static void free_process(gpointer data)
{
    struct process *process = data;

    g_ptr_array_unref(process->argv);
    g_free(process->gap);
    g_clear_pointer(&process->settings, g_hash_table_unref);
    g_free(process);
}

static void free_place(gpointer data)
{
    struct place *place = data;

    g_clear_pointer(&place->packed_symbols, g_hash_table_unref);
    g_free(place);
}

static void free_cell(gpointer data)
{
    struct cell *cell = data;

    g_string_free(cell->text, true);
    g_free(cell);
}

struct job *job_new(void)
{
    struct job *job = g_new0(struct job, 1);
    struct device unknown = {.api = "", .label = "unknown device", .host = ""};

    job->sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
    job->processes = g_ptr_array_new_with_free_func(free_process);
    job->threads = g_ptr_array_new_with_free_func(g_free);
    job->devices = g_ptr_array_new_with_free_func(g_free);
    job->stacks = g_ptr_array_new_with_free_func(g_free);
    job->texts = g_ptr_array_new();
    job->warnings = g_ptr_array_new_with_free_func(g_free);
    job->strings = g_string_chunk_new(4096);
    job->places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_place);
    job->cells = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_cell);
    job->cell_files = g_hash_table_new(g_str_hash, g_str_equal);
    job->tokens = g_hash_table_new(NULL, NULL);
    job->stack_index = g_hash_table_new(hash_stack, same_stack);
    job->device_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    job->call_index = g_hash_table_new(g_str_hash, g_str_equal);
    job->heap_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    job->calls = g_array_new(false, false, sizeof(struct call));
    job->heaps = g_array_new(false, false, sizeof(struct heap));
    /* As an object, what is not known is neither counted nor suspected of misuse. */
    job_add_kind(job, (struct kind){"", "", "object", "its free function", 0, TRAIT_OBJECT});
    job_add_call(job, "", "");
    job_add_heap(job, NULL, 0);
    job_add_thread(job, NULL, 0);
    g_ptr_array_add(job->devices, g_memdup2(&unknown, sizeof unknown));
    job_add_stack(job, NULL, 0, false);
    g_ptr_array_add(job->texts, "");
    return job;
}

void job_free(struct job *job)
{
    GPtrArray *arrays[] = {job->sources, job->processes, job->threads, job->devices,
                           job->stacks,  job->texts,     job->warnings};

    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_ptr_array_unref(arrays[i]);
    g_hash_table_unref(job->cells);
    g_hash_table_unref(job->cell_files);
    g_hash_table_unref(job->tokens);
    g_hash_table_unref(job->places);
    g_hash_table_unref(job->stack_index);
    g_hash_table_unref(job->device_index);
    g_hash_table_unref(job->call_index);
    g_hash_table_unref(job->heap_index);
    g_array_unref(job->calls);
    g_array_unref(job->heaps);
    g_string_chunk_free(job->strings);
    g_free(job->error);
    g_free(job);
}

void job_warn(struct job *job, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *text = job->warnings->len < MOST_WARNINGS ? g_utf8_make_valid(raw, -1)
                                                    : g_strdup("further warnings are left out");
    if (g_ptr_array_find_with_equal_func(job->warnings, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(job->warnings, text);
}

bool job_fail(struct job *job, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_free(job->error);
    job->error = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

const char *job_bytes(struct job *job, const char *bytes, size_t size)
{
    g_autofree char *text = g_strndup(size ? bytes : "", size);

    return g_string_chunk_insert_const(job->strings, text);
}

const char *job_string(struct job *job, const char *bytes, size_t size)
{
    g_autofree char *text = g_utf8_make_valid(size ? bytes : "", (gssize)size);

    return g_string_chunk_insert_const(job->strings, text);
}

struct process *job_add_process(struct job *job, const char *trace_path)
{
    struct process *process = g_new0(struct process, 1);

    process->id = job->processes->len;
    process->host = process->folder = "";
    process->trace_path = job_bytes(job, trace_path, strlen(trace_path));
    process->argv = g_ptr_array_new();
    process->end = END_UNKNOWN;
    process->to = process->cut_time = UINT64_MAX;
    g_ptr_array_add(job->processes, process);
    return process;
}

struct thread *job_add_thread(struct job *job, struct process *process, uint32_t tid)
{
    struct thread thread = {.id = job->threads->len, .tid = tid, .process = process, .name = ""};

    g_ptr_array_add(job->threads, g_memdup2(&thread, sizeof thread));
    return job_thread(job, thread.id);
}

/* The kernel names the first thread after the program, which says less than "main". */
void job_name_thread(struct thread *thread, const char *name)
{
    thread->name = name;
    if (thread->tid != thread->process->pid || thread->named_by_runtime)
        return;
    FOR_EACH (const char, argument, thread->process->argv) {
        const char *slash = strrchr(argument, '/');
        if (strncmp(slash ? slash + 1 : argument, name, KERNEL_NAME_LENGTH) == 0)
            thread->name = "main";
    }
}

static bool number_is_taken(const struct job *job, const char *api, unsigned number)
{
    g_autofree char *label = g_strdup_printf("%s:%u", api, number);

    return g_hash_table_contains(job->device_index, label);
}

bool device_goes_by(const struct device *device, const char *name)
{
    for (const char *const *label = device->other_labels; *label; label++)
        if (g_ascii_strcasecmp(name, *label) == 0)
            return true;
    return g_ascii_strcasecmp(name, device->label) == 0 ||
           (device->uuid && g_ascii_strcasecmp(name, device->uuid) == 0);
}

/* A card keeps the label of the API that showed it first, and also answers to that of `seen` if it is free.
 */
static void add_other_label(struct job *job, struct device *known, const struct device *seen)
{
    unsigned count = 0;

    while (known->other_labels[count])
        count++;
    if (count == MOST_OTHER_LABELS || number_is_taken(job, seen->api, seen->number))
        return;
    char *label = g_strdup_printf("%s:%u", seen->api, seen->number);
    known->other_labels[count] = job_string(job, label, strlen(label));
    g_hash_table_insert(job->device_index, label, known);
}

/* A device keeps the number that its program gave it, unless another has it: each rank may call its own 0. */
struct device *job_add_device(struct job *job, const struct device *device, const char *identity)
{
    enum {
        LARGEST_ORDINAL = 63
    };
    /* All APIs know a card by the same UUID. */
    g_autofree char *key =
        g_strdup_printf("%s\n%s\n%s", identity == device->uuid ? "" : device->api, device->host, identity);
    struct device *known = g_hash_table_lookup(job->device_index, key);

    if (known) {
        /* One process may have been given a smaller device; the card is the largest that any saw. */
        known->capacity = MAX(known->capacity, device->capacity);
        known->budget = MAX(known->budget, device->budget);
        if (strcmp(known->api, device->api) != 0)
            add_other_label(job, known, device);
        return known;
    }
    if (job->devices->len > MOST_DEVICES)
        return job_device(job, 0);
    known = g_memdup2(device, sizeof *device);
    known->id = job->devices->len;
    if (known->number > LARGEST_ORDINAL || number_is_taken(job, known->api, known->number))
        for (known->number = known->id > LARGEST_ORDINAL ? known->id - 1 : 0;
             number_is_taken(job, known->api, known->number);)
            known->number++;
    char *label = g_strdup_printf("%s:%u", known->api, known->number);
    known->label = job_string(job, label, strlen(label));
    g_ptr_array_add(job->devices, known);
    g_hash_table_insert(job->device_index, g_steal_pointer(&key), known);
    g_hash_table_insert(job->device_index, label, known);
    return known;
}

const char *job_python_file(struct job *job, const char *file)
{
    static const char prefix[] = "<ipython-input-";
    const char *hash = g_str_has_prefix(file, prefix) ? strchr(file + strlen(prefix), '-') : NULL;

    if (!hash)
        return file;
    if (!g_hash_table_contains(job->cell_files, hash))
        g_hash_table_insert(job->cell_files, (gpointer)hash, (gpointer)file);
    return g_hash_table_lookup(job->cell_files, hash);
}

struct place *job_add_place(struct job *job, const struct place *place)
{
    g_autofree char *key =
        g_strdup_printf("%d %p %p %p %" G_GUINT64_FORMAT, place->language, (const void *)place->path,
                        (const void *)place->function, (const void *)place->build_id, place->modified);
    struct place *known = g_hash_table_lookup(job->places, key);

    if (!known) {
        known = g_memdup2(place, sizeof *place);
        g_hash_table_insert(job->places, g_steal_pointer(&key), known);
    }
    return known;
}

struct stack *job_add_stack(struct job *job, const struct frame *frames, size_t count, bool cut)
{
    struct stack *stack = g_malloc(sizeof *stack + count * sizeof *frames);

    *stack = (struct stack){.id = job->stacks->len, .cut = cut, .count = (uint32_t)count};
    if (count)
        memcpy(stack->frames, frames, count * sizeof *frames);
    struct stack *known = g_hash_table_lookup(job->stack_index, stack);
    if (known) {
        g_free(stack);
        return known;
    }
    g_ptr_array_add(job->stacks, stack);
    g_hash_table_add(job->stack_index, stack);
    return stack;
}

unsigned job_add_kind(struct job *job, struct kind kind)
{
    for (unsigned id = 0; id < job->kind_count; id++) {
        const struct kind *known = &job->kinds[id];
        if (known->traits == kind.traits && known->parent == (kind.parent ?: id) &&
            strcmp(known->name, kind.name) == 0 && strcmp(known->api, kind.api) == 0)
            return id;
    }
    if (job->kind_count == G_N_ELEMENTS(job->kinds))
        return 0;
    kind.parent = kind.parent ?: job->kind_count;
    job->kinds[job->kind_count] = kind;
    return job->kind_count++;
}

unsigned job_add_call(struct job *job, const char *name, const char *view_noun)
{
    gpointer id;

    if (g_hash_table_lookup_extended(job->call_index, name, NULL, &id))
        return GPOINTER_TO_UINT(id);
    if (job->calls->len > UINT16_MAX)
        return 0;
    g_hash_table_insert(job->call_index, (gpointer)name, GUINT_TO_POINTER(job->calls->len));
    g_array_append_vals(job->calls, &(struct call){name, view_noun}, 1);
    return job->calls->len - 1;
}

unsigned job_add_heap(struct job *job, const char *pool, uint16_t device)
{
    g_autofree char *key = g_strdup_printf("%u %s%s", device, pool ? "pool " : "", pool ?: "");
    gpointer id;

    if (g_hash_table_lookup_extended(job->heap_index, key, NULL, &id))
        return GPOINTER_TO_UINT(id);
    if (job->heaps->len > UINT16_MAX)
        return 0;
    g_hash_table_insert(job->heap_index, g_steal_pointer(&key), GUINT_TO_POINTER(job->heaps->len));
    g_array_append_vals(job->heaps, &(struct heap){pool, device}, 1);
    return job->heaps->len - 1;
}

bool process_may_have_crashed(const struct process *process)
{
    static const int own_signals[] = {0, SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};

    for (size_t i = 0; i < G_N_ELEMENTS(own_signals); i++)
        if (process->exit_status == -own_signals[i])
            return true;
    return false;
}

bool job_has_times(const struct job *job)
{
    FOR_EACH (const struct process, process, job->processes)
        if (!(process->omissions & OMITS_TIMES))
            return true;
    return false;
}

#include "symbols/symbols.h"

#include <inttypes.h>

#include "known/apis.h"
#include "known/freeing.h"
#include "known/libraries.h"
#include "known/notebooks.h"
#include "known/ownership.h"
#include "known/python_code.h"
#include "known/tensors.h"
#include "known/words.h"
#include "symbols/binary.h"
#include "symbols/rust.h"
#include "text/patterns.h"

struct module {
    struct binary *binary;
    bool tried;
    GHashTable *by_offset;
};

struct symbols {
    struct job *job;
    const char *sysroot;
    struct pattern_index *libraries; /* NULL if none was named */
    GHashTable *modules, *by_stack, *by_text, *canonical, *sources;
    GHashTable *flows; /* struct python_flow, by source */
};

static void free_module(gpointer data)
{
    struct module *module = data;

    binary_close(module->binary);
    g_hash_table_unref(module->by_offset);
    g_free(module);
}

static GHashTable *new_array_table(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

struct symbols *symbols_new(struct job *job, const char *sysroot, GPtrArray *libraries)
{
    struct symbols symbols = {
        job,
        sysroot,
        libraries ? pattern_index_new(libraries) : NULL,
        g_hash_table_new_full(NULL, NULL, NULL, free_module),
        new_array_table(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)source_text_free),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)python_flow_free)};

    return g_memdup2(&symbols, sizeof symbols);
}

void symbols_free(struct symbols *symbols)
{
    g_hash_table_unref(symbols->modules);
    g_hash_table_unref(symbols->by_stack);
    g_hash_table_unref(symbols->by_text);
    g_hash_table_unref(symbols->canonical);
    g_hash_table_unref(symbols->sources);
    g_hash_table_unref(symbols->flows);
    pattern_index_free(symbols->libraries);
    g_free(symbols);
}

/* NULL if the module cannot be read. */
static GArray *look_up(struct symbols *symbols, struct module *module, const struct frame *frame)
{
    const struct place *place = frame->place;
    GArray *packed = place && place->packed_symbols
                         ? g_hash_table_lookup(place->packed_symbols, (gpointer)frame->offset)
                         : NULL;

    if (packed)
        return g_array_ref(packed);
    GArray *found = g_array_new(false, true, sizeof(struct packed_symbol));
    if (!place)
        return g_array_set_size(found, 1);
    if (place->function) {
        const char *file = *place->path ? place->path : NULL;
        return g_array_append_vals(
            found, &(struct packed_symbol){place->function, file, file, (unsigned)frame->offset}, 1);
    }
    if (!module->tried)
        module->binary = binary_open(symbols->job, place, symbols->sysroot);
    module->tried = true;
    if (module->binary)
        binary_resolve(module->binary, frame->offset, found);
    return found;
}

const GArray *symbols_at(struct symbols *symbols, const struct frame *frame)
{
    const struct place *place = frame->place;
    struct module *module = g_hash_table_lookup(symbols->modules, place);

    if (!module) {
        module = g_memdup2(&(struct module){.by_offset = new_array_table()}, sizeof *module);
        g_hash_table_insert(symbols->modules, frame->place, module);
    }
    GArray *known = g_hash_table_lookup(module->by_offset, (gpointer)frame->offset);
    if (known)
        return known;

    g_autoptr(GArray) found = look_up(symbols, module, frame);
    bool unavailable = !found->len;
    g_array_set_size(found, MAX(found->len, 1));
    known = g_array_new(false, false, sizeof(struct symbol));
    FOR_EACH_VALUE (struct packed_symbol, name, found) {
        struct symbol symbol = {.function = name->function,
                                .file = name->file,
                                .path = name->path,
                                .line = name->line,
                                .offset = frame->offset,
                                .language = place ? place->language : LANGUAGE_NATIVE,
                                .unavailable = unavailable};
        /* include/gputrace.h inlines its wrappers, which are the shim's and not the program's. */
        if (name != &g_array_index(found, struct packed_symbol, found->len - 1) &&
            mentions(name->function, "^gputrace_"))
            continue;
        if (place && !place->function)
            symbol.module = job_string(symbols->job, place->path, strlen(place->path));
        symbol.is_user =
            is_users_own(&symbol, place && place->is_program) && !is_in_rust_library(symbol.function);
        symbol.is_user &= !place || !place->is_library;
        name_notebook_frame(&symbol, symbols->job);
        g_array_append_val(known, symbol);
    }
    g_hash_table_insert(module->by_offset, (gpointer)frame->offset, known);
    return known;
}

static bool is_in_named_library(struct symbols *symbols, const struct symbol *symbol)
{
    const char *const texts[] = {symbol->function, symbol->file, symbol->path, symbol->module};

    for (size_t i = 0; symbols->libraries && i < G_N_ELEMENTS(texts); i++)
        if (texts[i] && pattern_index_find(symbols->libraries, texts[i])->len)
            return true;
    return false;
}

/* Keeps `frames` as those of the stack, once --library has had its say. */
static const GArray *keep_frames(struct symbols *symbols, uint32_t stack_id, GArray *frames)
{
    FOR_EACH_VALUE (struct symbol, symbol, frames)
        if (symbol->is_user && is_in_named_library(symbols, symbol))
            symbol->is_user = false;
    g_hash_table_insert(symbols->by_stack, GUINT_TO_POINTER(stack_id), frames);
    return frames;
}

uint32_t symbols_add_stack(struct symbols *symbols, GArray *frames, bool cut)
{
    /* The job gives equal stacks one id, so this one gets a bare address that no other has. */
    struct frame token = {NULL, symbols->job->stacks->len};
    uint32_t stack = job_add_stack(symbols->job, &token, 1, cut)->id;

    keep_frames(symbols, stack, frames);
    return stack;
}

const GArray *symbols_of(struct symbols *symbols, uint32_t stack_id)
{
    GArray *frames = g_hash_table_lookup(symbols->by_stack, GUINT_TO_POINTER(stack_id));
    const struct stack *stack = job_stack(symbols->job, stack_id);

    if (frames)
        return frames;
    frames = g_array_sized_new(false, false, sizeof(struct symbol), stack->count);
    for (uint32_t i = 0; i < stack->count; i++) {
        const GArray *here = symbols_at(symbols, &stack->frames[i]);
        g_array_append_vals(frames, here->data, here->len);
    }
    keep_to_cell(frames);
    claim_script_frames(frames, symbols->job);
    disown_set_up_frames(frames);
    return keep_frames(symbols, stack_id, frames);
}

const struct source_text *symbols_source(struct symbols *symbols, const struct symbol *symbol)
{
    if (!symbol->path || !symbol->line)
        return NULL;
    struct source_text *source = g_hash_table_lookup(symbols->sources, symbol->path);
    if (!source) {
        source = symbol->cell ? source_text_of_cell(symbol->cell)
                              : source_text_read(symbols->job, symbols->sysroot, symbol->path);
        g_hash_table_insert(symbols->sources, (gpointer)symbol->path, source);
    }
    return symbol->line <= source->count ? source : NULL;
}

const char *symbols_python_line(struct symbols *symbols, const struct symbol *symbol)
{
    if (!symbol->is_user || symbol->language != LANGUAGE_PYTHON)
        return NULL;
    const struct source_text *source = symbols_source(symbols, symbol);
    return source && !source->was_edited ? source->lines[symbol->line - 1] : NULL;
}

const char *symbols_users_python_line(struct symbols *symbols, const GArray *frames)
{
    return frames->len ? symbols_python_line(symbols, frame_at(frames, first_user_frame(frames))) : NULL;
}

struct python_flow *symbols_python_flow(struct symbols *symbols, const struct symbol *symbol)
{
    if (!symbols_python_line(symbols, symbol))
        return NULL;
    const struct source_text *source = symbols_source(symbols, symbol);
    struct python_flow *flow = g_hash_table_lookup(symbols->flows, source);
    if (!flow)
        g_hash_table_insert(symbols->flows, (gpointer)source, flow = python_flow_new(source->lines));
    return flow;
}

static char *location_in_cell(const struct symbol *symbol)
{
    GString *text = g_string_new(symbol->file);

    /* A notebook shows only the latest count beside the cell. */
    if (symbol->cell->last_run != symbol->cell->number)
        g_string_append_printf(text, " (last run as %u)", symbol->cell->last_run);
    if (symbol->line)
        g_string_append_printf(text, ", line %u", symbol->line);
    return g_string_free(text, false);
}

/* Python names every file from the root. The path from where the reader stands is shorter, and still opens.
 */
static const char *from_current_folder(const char *file)
{
    static char *folder;

    if (!folder)
        folder = g_get_current_dir();
    size_t length = strlen(folder);
    return strncmp(file, folder, length) == 0 && file[length] == '/' ? file + length + 1 : file;
}

static const char *without_folder(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *symbol_location(const struct symbol *symbol)
{
    if (symbol->cell)
        return location_in_cell(symbol);
    if (symbol->file) {
        const char *file = from_current_folder(symbol->file);
        return symbol->line ? g_strdup_printf("%s:%u", file, symbol->line) : g_strdup(file);
    }
    if (!symbol->module)
        return symbol->function ? g_strdup("") : g_strdup_printf("0x%" PRIx64, symbol->offset);
    return g_strdup_printf("%s+0x%" PRIx64, without_folder(symbol->module), symbol->offset);
}

static void append_number(GString *identity, uint64_t number)
{
    g_string_append_len(identity, (const char *)&number, sizeof number);
}

/* Appends what tells the frame from those that read otherwise. It is no text, since printing that is slow. */
static void append_identity(GString *identity, const struct symbol *symbol)
{
    g_string_append(identity, symbol->function ?: "");
    g_string_append_c(identity, '\0');
    if (symbol->cell) {
        /* A cell's location changes when it is run again, and another kernel has other cells with the same
         * numbers. */
        append_number(identity, (uint64_t)g_string_hash(symbol->cell->text) << 32 | symbol->line);
        g_string_append(identity, symbol->file);
    } else if (symbol->file) {
        append_number(identity, symbol->line);
        g_string_append(identity, from_current_folder(symbol->file));
    } else {
        append_number(identity, symbol->module || !symbol->function ? symbol->offset : 0);
        g_string_append(identity, symbol->module ? without_folder(symbol->module) : "");
    }
    g_string_append_c(identity, '\0');
}

/* Between Python or Java frames, and outside them, native frames differ with how the runtime chose to make
 * the call, not with what the program did. And all that one call allocates for a library's handle is one
 * thing. */
uint32_t symbols_canonical(struct symbols *symbols, uint32_t stack)
{
    gpointer known;

    if (g_hash_table_lookup_extended(symbols->canonical, GUINT_TO_POINTER(stack), NULL, &known))
        return GPOINTER_TO_UINT(known);
    const GArray *frames = symbols_of(symbols, stack);
    g_autoptr(GString) text = g_string_new("");
    bool is_handle = set_up_in(frames) && frame_at(frames, first_user_frame(frames))->is_user;
    bool skips_libraries = is_handle || has_managed_frames(frames);
    /* They do say who owns the block, though, and one line can call several libraries or operations. */
    if (skips_libraries) {
        g_autofree char *operation = is_handle ? NULL : tensor_operation(frames);
        if (operation)
            g_string_printf(text, "%s %p %d\n", operation, (const void *)frame_at(frames, 0)->function,
                            tensor_work_in(frames) == WORK_MAKES_WORKSPACE);
        g_string_append_printf(text, "%p %p %d %d\n", (const void *)library_in(frames),
                               (const void *)set_up_in(frames), user_can_free(frames),
                               is_tensor(frames, NULL));
    }
    /* NVIDIA's runtime tries its first call again from another place, once it has made a context. */
    guint entry = linked_runtime_entry(frames);
    for (guint i = entry < frames->len ? entry : 0; i < frames->len; i++) {
        const struct symbol *symbol = frame_at(frames, i);
        if (skips_libraries && symbol->language == LANGUAGE_NATIVE && !symbol->is_user)
            continue;
        append_identity(text, symbol);
    }
    char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA1, (const guchar *)text->str, text->len);
    if (g_hash_table_lookup_extended(symbols->by_text, digest, NULL, &known)) {
        g_free(digest);
    } else {
        known = GUINT_TO_POINTER(stack);
        g_hash_table_insert(symbols->by_text, digest, known);
    }
    g_hash_table_insert(symbols->canonical, GUINT_TO_POINTER(stack), known);
    return GPOINTER_TO_UINT(known);
}

static char *describe(const struct symbol *symbol, const char *function)
{
    g_autofree char *location = symbol_location(symbol);

    if (!function || !*location)
        return g_strdup(function ?: location);
    return g_strdup_printf("%s (%s)", function, location);
}

char *symbols_describe(struct symbols *symbols, uint32_t stack)
{
    const GArray *frames = symbols_of(symbols, stack);

    if (!frames->len)
        return g_strdup("an unknown place");
    const struct symbol *symbol = frame_at(frames, first_user_frame(frames));
    return describe(symbol, symbol->function);
}

/* A constructor that hands over to another, an overload and a recursion do not tell who wanted the block.
 * Python's names may lack their class, so that two layers' `forward` read the same. */
static const struct symbol *caller_of(const GArray *frames, guint callee, const char *callee_name)
{
    const struct symbol *nearest = NULL;

    for (guint i = callee + 1; i < frames->len; i++) {
        const struct symbol *symbol = frame_at(frames, i);
        if (!symbol->is_user)
            continue;
        g_autofree char *name = short_name(symbol->function);
        if (!name || g_strcmp0(name, callee_name) != 0 || symbol->file != frame_at(frames, callee)->file ||
            symbol->language == LANGUAGE_PYTHON)
            return symbol;
        nearest = nearest ?: symbol;
    }
    return nearest;
}

char *symbols_describe_with_caller(struct symbols *symbols, uint32_t stack)
{
    const GArray *frames = symbols_of(symbols, stack);

    if (!frames->len)
        return symbols_describe(symbols, stack);
    guint first = first_user_frame(frames);
    g_autofree char *name = short_name(frame_at(frames, first)->function);
    g_autofree char *place = describe(frame_at(frames, first), name);
    const struct symbol *caller = caller_of(frames, first, name);
    if (!caller)
        return g_steal_pointer(&place);
    g_autofree char *callers_name = short_name(caller->function);
    g_autofree char *callers_place = describe(caller, callers_name);
    return g_strconcat(place, " < ", callers_place, NULL);
}

struct job *symbols_job(const struct symbols *symbols)
{
    return symbols->job;
}

#include "detect/holdings.h"

#include <inttypes.h>

#include "model/bindings.h"
#include "read/ranks.h"

struct process_use {
    uint64_t bytes, peak_bytes;
    uint64_t peak_stamp; /* changes with every new peak */
};

/* What a site held at its process's peak is saved lazily, before its next change. */
struct site_use {
    uint64_t bytes, bytes_at_peak, peak_stamp;
};

struct holdings {
    GArray *processes, *sites; /* by their ids and indexes */
    bool has_begun;
};

static void *entry(GArray *table, guint index)
{
    if (index >= table->len)
        g_array_set_size(table, index + 1);
    return table->data + (size_t)index * g_array_get_element_size(table);
}

static void change(struct holdings *holdings, const struct site *site, uint64_t bytes)
{
    struct process_use *process = entry(holdings->processes, site->process->process->id);
    struct site_use *use = entry(holdings->sites, site->index);

    if (use->peak_stamp != process->peak_stamp) {
        use->peak_stamp = process->peak_stamp;
        use->bytes_at_peak = use->bytes;
    }
    use->bytes += bytes;
    process->bytes += bytes;
}

static void take_peak(struct process_use *process)
{
    if (process->bytes > process->peak_bytes) {
        process->peak_bytes = process->bytes;
        process->peak_stamp++;
    }
}

static void accounted(void *state, G_GNUC_UNUSED struct model *model, const struct block *block, bool held)
{
    struct holdings *holdings = state;

    if (!block->site->on_device || block_tenant(block))
        return;
    /* The peak is only taken before a free, since a block may yet turn out to be a slab. */
    if (!held)
        take_peak(entry(holdings->processes, block->site->process->process->id));
    change(holdings, block->site, held ? block_bytes(block) : -block_bytes(block));
}

static void became_slab(void *state, G_GNUC_UNUSED struct model *model, const struct block *block)
{
    if (block->site->on_device)
        change(state, block->site, -block_bytes(block));
}

/* Following every block slows the replay, so that begins only with the first block of a rank. A rank is not
 * known earlier, since a trace's settings are read with its events. */
static void site_began(void *state, struct model *model, const struct block *block)
{
    struct holdings *holdings = state;
    const struct site *site = block->site;

    if (holdings->has_begun || !rank_of(site->process->process).is_known)
        return;
    holdings->has_begun = true;
    model_observe(model, (struct observer){holdings, .accounted = accounted, .became_slab = became_slab});
    if (block->accounted)
        accounted(holdings, model, block, true);
}

struct holdings *holdings_start(struct model *model)
{
    struct holdings *holdings = g_new0(struct holdings, 1);

    holdings->processes = g_array_new(false, true, sizeof(struct process_use));
    holdings->sites = g_array_new(false, true, sizeof(struct site_use));
    model_observe(model, (struct observer){holdings, .site_began = site_began});
    return holdings;
}

void holdings_free(struct holdings *holdings)
{
    g_array_unref(holdings->processes);
    g_array_unref(holdings->sites);
    g_free(holdings);
}

GArray *line_frames(const GArray *frames, guint most)
{
    GArray *kept = g_array_new(false, false, sizeof(struct symbol));
    guint first = first_user_frame(frames);

    for (guint i = first; i < frames->len && kept->len < most; i++)
        if (frame_at(frames, i)->is_user || !frame_at(frames, first)->is_user)
            g_array_append_vals(kept, frame_at(frames, i), 1);
    return kept;
}

/* Folders are left out, since each host may have its own copy of the program. */
const char *line_key(struct symbols *symbols, uint32_t stack, guint most)
{
    g_autoptr(GArray) frames = line_frames(symbols_of(symbols, stack), most);
    g_autoptr(GString) key = g_string_new("");

    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        g_autofree char *name = g_path_get_basename(symbol->file ?: symbol->module ?: "?");
        g_string_append_printf(key, "%s %s %" PRIu64 "\n", symbol->function ?: "", name,
                               symbol->line || !symbol->module ? symbol->line : symbol->offset);
    }
    return job_string(symbols_job(symbols), key->str, key->len);
}

static int largest_line_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct held_line *)left)->bytes, ((const struct held_line *)right)->bytes);
}

/* Returns the lines of `sites`, each with the stack of its largest site. */
static GArray *join_by_line(struct symbols *symbols, GArray *sites)
{
    GArray *lines = g_array_new(false, false, sizeof(struct held_line));
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL); /* counted from 1 */

    g_array_sort(sites, largest_line_first);
    FOR_EACH_VALUE (struct held_line, site, sites) {
        site->key = line_key(symbols, site->stack, LINE_FRAMES);
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, site->key));
        if (position) {
            g_array_index(lines, struct held_line, position - 1).bytes += site->bytes;
        } else {
            g_array_append_vals(lines, site, 1);
            g_hash_table_insert(positions, (gpointer)site->key, GUINT_TO_POINTER(lines->len));
        }
    }
    g_array_sort(lines, largest_line_first);
    g_array_set_size(lines, MIN(lines->len, MOST_HELD_LINES));
    return lines;
}

static struct holding holding_of(const struct holdings *holdings, struct analysis *analysis,
                                 const struct process *process)
{
    struct process_use whole = *(struct process_use *)entry(holdings->processes, process->id);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(struct held_line));

    take_peak(&whole);
    FOR_EACH (const struct site, site, model_process(analysis->model, process)->sites) {
        const struct site_use *use = entry(holdings->sites, site->index);
        struct held_line line = {.call = site->call ? job_call(analysis->job, site->call)->name : NULL,
                                 .stack = site->stack,
                                 .bytes =
                                     use->peak_stamp == whole.peak_stamp ? use->bytes_at_peak : use->bytes};
        if (line.bytes)
            g_array_append_val(sites, line);
    }
    return (struct holding){process, whole.peak_bytes, join_by_line(analysis->symbols, sites)};
}

static void clear_holding(gpointer holding)
{
    g_array_unref(((struct holding *)holding)->lines);
}

GArray *holding_array_new(void)
{
    GArray *list = g_array_new(false, false, sizeof(struct holding));

    g_array_set_clear_func(list, clear_holding);
    return list;
}

GArray *holdings_list(const struct holdings *holdings, struct analysis *analysis)
{
    GArray *list = holding_array_new();

    FOR_EACH (const struct process, process, analysis->job->processes) {
        if (!process_is_selected(analysis->job, process) || !rank_of(process).is_known)
            continue;
        struct holding holding = holding_of(holdings, analysis, process);
        g_array_append_val(list, holding);
    }
    return list;
}

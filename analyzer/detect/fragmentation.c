#include "detect/fragmentation.h"

#include "known/pools.h"
#include "text/units.h"

enum {
    /* Every pool has some gaps. They are to blame if they are this part of what it has reserved. */
    IDLE_PART = 8,
    /* A request hardly fits if less than these parts of its size or of all that the pool can have would be
     * left. It is seldom the last of its step. */
    SPARE_PART = 2,
    SPARE_PART_OF_ALL = 3,
    MOST_NAMED_PINS = 3,
    /* A line is named if it pins this part of what is idle. */
    PIN_PART = 10,
};

/* Where objects are bound, the pool is the program's own, and its failure shows as that of a new slab. */
static const struct idle_pool *failing_pool(const struct failure *failure)
{
    const struct idle_pool *idle = &failure->load->idle;

    if (idle->is_of_bindings && !failure->pool)
        return idle;
    return failure->pool && idle->name == failure->pool ? idle : NULL;
}

uint64_t room_beside_pool(const struct failure *failure, uint64_t capacity)
{
    if (failure->event.other)
        return failure->event.other - 1;
    return failure->driver_refused || !failure->pool ? capacity - MIN(capacity, failure->held) : 0;
}

bool failed_of_fragmentation(const struct failure *failure, uint64_t capacity)
{
    const struct idle_pool *idle = failing_pool(failure);
    uint64_t room = room_beside_pool(failure, capacity);

    if (!idle || idle->bytes < idle->reserved / IDLE_PART)
        return false;
    /* The request would have fitted into a gap, or once the empty slabs had been freed. */
    if (!failure->pool && (idle->largest_gap >= failure->size || idle->empty_bytes + room >= failure->size))
        return false;
    return idle->bytes + room >= failure->size && room < failure->size;
}

bool would_hardly_have_fitted(const struct failure *failure, uint64_t capacity)
{
    const struct idle_pool *idle = &failure->load->idle;
    uint64_t room = room_beside_pool(failure, capacity);

    return idle->bytes + room <
           failure->size + MAX(failure->size / SPARE_PART, (idle->reserved + room) / SPARE_PART_OF_ALL);
}

void tell_of_pool_at_failure(struct finding *finding, const struct failure *failure)
{
    const struct idle_pool *idle = failing_pool(failure);
    const char *pool = idle ? idle->name : failure->pool;
    uint64_t used = 0;

    FOR_EACH_VALUE (const struct site_load, entry, failure->load->sites)
        if (site_pool(entry->site) == pool && entry->site->process->process == failure->thread->process)
            used += entry->bytes;
    uint64_t idle_bytes = idle ? idle->bytes : 0;
    bool knows_gap = !idle || idle->pins;
    g_autoptr(GString) text = g_string_new("");

    g_string_printf(text, "Pool \"%s\" had %s in use of %s reserved", pool, SIZE_TEXT(used),
                    SIZE_TEXT(used + idle_bytes));
    if (idle && knows_gap)
        g_string_append_printf(text, ", and its largest gap was %s", SIZE_TEXT(idle->largest_gap));
    finding_advise(finding, "%s.", text->str);
    finding_detail(finding, (struct detail){.key = "pool", .text = pool});
    finding_detail(finding, (struct detail){.key = "used_bytes", .number = used});
    finding_detail(finding, (struct detail){.key = "reserved_bytes", .number = used + idle_bytes});
    finding_detail(finding, (struct detail){.key = "idle_bytes", .number = idle_bytes});
    finding_detail(finding, (struct detail){.key = "largest_gap_bytes",
                                            .number = idle ? idle->largest_gap : 0,
                                            .unknown = !knows_gap});
}

/* The pins of one line. */
struct pinning_line {
    struct pin sum;
    char *place;
};

static void clear_line(gpointer line)
{
    g_free(((struct pinning_line *)line)->place);
}

static int most_idle_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct pinning_line *)left)->sum.idle_bytes,
                      ((const struct pinning_line *)right)->sum.idle_bytes);
}

/* Returns the struct pinning_lines that are worth naming, with the worst first. */
static GArray *pinning_lines(struct symbols *symbols, const struct idle_pool *idle)
{
    GArray *lines = g_array_new(false, false, sizeof(struct pinning_line));
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal); /* counted from 1 */
    guint kept = 0;

    g_array_set_clear_func(lines, clear_line);
    for (guint i = 0; idle->pins && i < idle->pins->len; i++) {
        const struct pin *pin = &g_array_index(idle->pins, struct pin, i);
        char *place = symbols_describe_with_caller(symbols, pin->site->stack);
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, place));
        if (!position) {
            g_array_append_vals(lines, &(struct pinning_line){*pin, place}, 1);
            g_hash_table_insert(positions, place, GUINT_TO_POINTER(lines->len));
            continue;
        }
        struct pin *sum = &g_array_index(lines, struct pinning_line, position - 1).sum;
        sum->bytes += pin->bytes;
        sum->count += pin->count;
        sum->idle_bytes += pin->idle_bytes;
        g_free(place);
    }
    g_array_sort(lines, most_idle_first);
    while (kept < MIN(lines->len, MOST_NAMED_PINS) &&
           g_array_index(lines, struct pinning_line, kept).sum.idle_bytes >= idle->bytes / PIN_PART)
        kept++;
    return g_array_set_size(lines, kept);
}

static void tell_of_pins(struct analysis *analysis, struct finding *finding, const struct failure *failure,
                         const GArray *lines)
{
    FOR_EACH_VALUE (const struct pinning_line, line, lines) {
        finding_advise(finding, "%s in %s from %s kept %s idle.", SIZE_TEXT(line->sum.bytes),
                       COUNT_TEXT(line->sum.count, "small block"), line->place,
                       SIZE_TEXT(line->sum.idle_bytes));
        finding_relate(finding, "pin", NULL, symbols_canonical(analysis->symbols, line->sum.site->stack),
                       line->sum.idle_bytes);
    }
    finding_advise(finding, "%s",
                   cure_for_fragmentation(failure->load->idle.name, failure->thread->process,
                                          job_device(analysis->job, failure->device)));
}

void tell_of_fragmentation(struct analysis *analysis, struct finding *finding, const struct failure *failure)
{
    g_autoptr(GArray) lines = pinning_lines(analysis->symbols, &failure->load->idle);

    finding_advise(
        finding,
        "Fragmentation is to blame: pool \"%s\" kept %s idle, in gaps that were too small for this "
        "request and that it could not give back.",
        failure->load->idle.name, SIZE_TEXT(failure->load->idle.bytes));
    tell_of_pins(analysis, finding, failure, lines);
}

void add_fragmented(struct analysis *analysis, const struct failure *failure)
{
    const struct idle_pool *idle = &failure->load->idle;
    g_autoptr(GArray) lines = pinning_lines(analysis->symbols, idle);
    const struct site *site = lines->len ? g_array_index(lines, struct pinning_line, 0).sum.site : NULL;
    uint32_t stack = site ? site->stack : failure->event.stack;

    FOR_EACH (struct finding, known, analysis->findings)
        if (known->kind == FINDING_FRAGMENTED && known->stack == symbols_canonical(analysis->symbols, stack))
            return;
    struct finding *finding = analysis_add(analysis, FINDING_FRAGMENTED, stack, failure->event.call);
    finding->count = 1;
    finding->bytes = idle->bytes;
    finding->from = finding->to = failure->event.time;
    finding_add_device(finding, job_device(analysis->job, failure->device));
    g_string_printf(finding->message, "pool \"%s\" could not give back %s of the %s that it held", idle->name,
                    SIZE_TEXT(idle->bytes), SIZE_TEXT(idle->reserved));
    finding_name_devices(finding);
    tell_of_pool_at_failure(finding, failure);
    tell_of_pins(analysis, finding, failure, lines);
}

/* The processes that the reports tell of. */
#include <inttypes.h>

#include "detect/holdings.h"
#include "merge/internal.h"
#include "read/ranks.h"
#include "render/prose.h"

static struct rank read_rank(const cJSON *object)
{
    uint64_t number = amount_field(object, "rank"), size = amount_field(object, "world_size");
    struct rank rank = {true, (uint32_t)number, (uint32_t)MIN(size, LARGEST_WORLD), "", false};

    if (!is_amount(field(object, "rank")) || number > LARGEST_WORLD)
        return (struct rank){0};
    g_strlcpy(rank.launch, text_field(object, "launch") ?: "", sizeof rank.launch);
    return rank;
}

/* Containers on different hosts may give their processes one pid. */
static gpointer pid_key(const cJSON *object)
{
    struct rank rank = read_rank(object);

    return pair_key(rank.is_known ? rank.number + 1 : 0, (uint32_t)amount_field(object, "pid"));
}

static enum process_end read_end(const cJSON *object)
{
    for (enum process_end end = END_EXITED; end <= END_CUT; end++)
        if (g_strcmp0(text_field(object, "end"), end_name(end)) == 0)
            return end;
    return END_UNKNOWN;
}

static void read_holding(struct merge *merge, const struct process *process, const cJSON *object)
{
    struct holding holding = {process, amount_field(object, "peak_bytes"),
                              g_array_new(false, false, sizeof(struct held_line))};

    FOR_EACH_ITEM (entry, list_field(object, "peak_lines")) {
        struct held_line line = {.call = kept_field(merge, entry, "call"),
                                 .stack = stack_field(merge, entry),
                                 .bytes = amount_field(entry, "bytes")};
        line.key = line_key(merge->analysis->symbols, line.stack, LINE_FRAMES);
        g_array_append_val(holding.lines, line);
    }
    g_array_append_val(merge->holdings, holding);
}

static struct process *read_process(struct merge *merge, const char *path, const cJSON *object)
{
    struct job *job = merge->analysis->job;
    struct process *process = job_add_process(job, path);
    struct rank rank = read_rank(object);

    process->pid = (uint32_t)amount_field(object, "pid");
    process->host = kept_field(merge, object, "host") ?: "";
    process->source_noun = kept_field(merge, object, "source");
    process->began_wall = g_ascii_strtoull(text_field(object, "began_unix_ns") ?: "", NULL, 10);
    process->end_time = amount_field(object, "duration_ns");
    process->end = read_end(object);
    process->exit_status = (uint8_t)amount_field(object, "exit_status");
    FOR_EACH_ITEM (argument, list_field(object, "argv")) {
        if (cJSON_IsString(argument))
            g_ptr_array_add(process->argv,
                            (gpointer)job_string(job, argument->valuestring, strlen(argument->valuestring)));
    }
    /* Only whether it was folded matters here, and the report does not tell the size. */
    if (is_amount(field(object, "coarse_until_ns")))
        process->folded = (struct folded_part){.keep = 1, .until = amount_field(object, "coarse_until_ns")};
    rank_assign(job, process, &rank);
    if (process->began_wall && (!job->began_wall || process->began_wall < job->began_wall))
        job->began_wall = process->began_wall;
    return process;
}

/* What has no pid, such as a snapshot or a whole report of the first release, goes by the report's content.
 */
static char *identity_of(const struct host_report *host, const cJSON *object)
{
    if (amount_field(object, "pid"))
        return g_strdup_printf("%p %s %s", pid_key(object), text_field(object, "began_unix_ns") ?: "",
                               text_field(object, "host") ?: "");
    char *text = cJSON_PrintUnformatted(host->document);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, text ?: "", -1);
    cJSON_free(text);
    /* Without findings, the reports of different hosts may well read the same. */
    return g_strdup_printf("%s %u %u", digest, host->processes->len,
                           list_field(host->document, "findings")->child ? 0 : host->number);
}

/* `object` is NULL for a report that lists no process. Returns whether an earlier report had the process. */
static bool add_process(struct merge *merge, struct host_report *host, const cJSON *object)
{
    g_autofree char *identity = identity_of(host, object);
    struct process *process = g_hash_table_lookup(merge->processes, identity);
    bool is_known = process != NULL;

    if (!is_known) {
        process = read_process(merge, host->path, object);
        g_hash_table_insert(merge->processes, g_steal_pointer(&identity), process);
        coverage_add(merge, host, process);
    }
    if (!object)
        process->source_noun = "a report that lists no process";
    if (field(object, "peak_bytes"))
        read_holding(merge, process, object);
    g_ptr_array_add(host->processes, process);
    g_hash_table_insert(host->by_pid, pid_key(object), process);
    return is_known;
}

unsigned processes_add(struct merge *merge, struct host_report *host)
{
    unsigned known = 0;

    FOR_EACH_ITEM (object, list_field(host->document, "processes"))
        known += add_process(merge, host, object);
    return host->processes->len ? known : add_process(merge, host, NULL);
}

struct process *process_of_thread(struct merge *merge, struct host_report *host, const cJSON *thread)
{
    struct process *process = g_hash_table_lookup(host->by_pid, pid_key(thread));

    if (process)
        return process;
    /* Only its pid is known. Starting after its own cut keeps it out of the list of processes. */
    process = read_process(merge, host->path, thread);
    process->cut_time = 0;
    process->start_time = 1;
    g_hash_table_insert(host->by_pid, pid_key(thread), process);
    return process;
}

struct placed_process {
    uint64_t order;
    struct process *process;
};

static int by_order(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct placed_process *)left)->order,
                       ((const struct placed_process *)right)->order);
}

void processes_sort(struct job *job)
{
    g_autoptr(GArray) placed = g_array_new(false, false, sizeof(struct placed_process));

    FOR_EACH (struct process, process, job->processes) {
        struct rank rank = rank_of(process);
        g_array_append_vals(placed,
                            &(struct placed_process){rank.is_known ? rank.number : UINT64_MAX, process}, 1);
    }
    g_array_sort(placed, by_order);
    for (guint id = 0; id < placed->len; id++) {
        struct process *process = g_array_index(placed, struct placed_process, id).process;
        process->id = id;
        job->processes->pdata[id] = process;
    }
}

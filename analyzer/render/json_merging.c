#include "render/json_merging.h"

#include <inttypes.h>

#include "detect/holdings.h"
#include "detect/oversub.h"
#include "gate/pieces.h"
#include "read/ranks.h"
#include "render/prose.h"

static void add_holding(cJSON *object, struct symbols *symbols, const struct holding *holding)
{
    json_integer(object, "peak_bytes", holding->peak_bytes);
    cJSON *lines = cJSON_AddArrayToObject(object, "peak_lines");
    FOR_EACH_VALUE (const struct held_line, line, holding->lines) {
        g_autoptr(GArray) frames = line_frames(symbols_of(symbols, line->stack), LINE_FRAMES);
        cJSON *entry = json_append(lines);
        json_integer(entry, "bytes", line->bytes);
        json_text(entry, "call", line->call);
        json_frames(entry, frames);
    }
}

static cJSON *add_process(cJSON *list, const struct process *process)
{
    cJSON *object = json_append(list);
    struct rank rank = rank_of(process);
    char began[24];

    json_integer_or_null(object, "pid", process->pid, process->pid);
    json_text(object, "host", *process->host ? process->host : NULL);
    json_rank(object, process);
    json_integer_or_null(object, "world_size", rank.world_size, rank.world_size);
    json_text(object, "launch", *rank.launch ? rank.launch : NULL);
    cJSON *argv = cJSON_AddArrayToObject(object, "argv");
    FOR_EACH (const char, argument, process->argv)
        cJSON_AddItemToArray(argv, cJSON_CreateString(argument));
    /* Most readers of JSON would round so large a number. */
    snprintf(began, sizeof began, "%" PRIu64, process->began_wall);
    json_text(object, "began_unix_ns", began);
    json_integer(object, "duration_ns", process->end_time - MIN(process->start_time, process->end_time));
    json_integer_or_null(object, "coarse_until_ns", process->folded.until, process->folded.keep);
    json_text(object, "end", end_name(process->end));
    json_integer_or_null(object, "exit_status", (uint8_t)process->exit_status, process->end == END_EXITED);
    json_text(object, "source", process->source_noun);
    return object;
}

static void add_processes(cJSON *document, struct analysis *analysis)
{
    g_autoptr(GArray) holdings = oversub_holdings(analysis);
    cJSON *list = cJSON_AddArrayToObject(document, "processes");
    guint next = 0;

    FOR_EACH (const struct process, process, analysis->job->processes) {
        if (!process_is_selected(analysis->job, process))
            continue;
        cJSON *object = add_process(list, process);
        if (next < holdings->len && g_array_index(holdings, struct holding, next).process == process)
            add_holding(object, analysis->symbols, &g_array_index(holdings, struct holding, next++));
    }
}

static void add_former(cJSON *path, struct symbols *symbols, const struct piece *piece)
{
    g_autofree char *functions = piece_former_functions(symbols, piece);
    cJSON *former = cJSON_AddObjectToObject(path, "first_release");

    json_text(former, "functions", functions);
    json_integer(former, "bytes", piece->former_bytes);
    json_integer(former, "count", piece->former_count);
    cJSON_AddBoolToObject(former, "too_few", piece->was_too_few);
}

/* A path has no stack if that is the finding's own. */
static void add_paths(cJSON *object, struct symbols *symbols, const struct finding *finding,
                      const GArray *pieces)
{
    cJSON *paths = cJSON_AddArrayToObject(object, "call_paths");

    FOR_EACH_VALUE (const struct piece, piece, pieces) {
        cJSON *path = json_append(paths);
        json_integer(path, "bytes", piece->bytes);
        json_integer(path, "count", piece->count);
        cJSON_AddBoolToObject(path, "suppressed", piece->suppressed);
        if (piece->stack != finding->stack)
            json_stack(path, symbols, piece->stack);
        if (piece->allocation != piece->stack)
            json_stack(cJSON_AddObjectToObject(path, "allocation"), symbols, piece->allocation);
        add_former(path, symbols, piece);
    }
}

static void add_layout(cJSON *object, const struct finding *finding)
{
    cJSON *layout = cJSON_AddObjectToObject(object, "layout");
    cJSON *entry = cJSON_GetObjectItemCaseSensitive(object, "related")->child;

    cJSON_AddBoolToObject(layout, "leads", finding->leads);
    cJSON_AddBoolToObject(layout, "is_culprit", finding->is_culprit);
    cJSON_AddBoolToObject(layout, "explains_first", finding->explains_first);
    cJSON_AddBoolToObject(layout, "adds_to_cause", finding->adds_to_cause);
    cJSON_AddBoolToObject(layout, "hides_stack", finding->hides_stack);
    cJSON_AddBoolToObject(layout, "has_holders_stack", finding->has_holders_stack);
    cJSON_AddBoolToObject(layout, "shows_shares", finding->shows_shares);
    FOR_EACH_VALUE (const struct related, related, finding->related) {
        json_text(entry, "caption", related->caption);
        entry = entry->next;
    }
}

void json_for_merging(cJSON *document, const struct report *report)
{
    struct analysis *analysis = report->analysis;
    cJSON *object = cJSON_GetObjectItemCaseSensitive(document, "findings")->child;

    FOR_EACH (const struct finding, finding, analysis->findings) {
        add_layout(object, finding);
        if (report->pieces)
            add_paths(object, analysis->symbols, finding, g_hash_table_lookup(report->pieces, finding));
        object = object->next;
    }
    cJSON *obstacles = cJSON_AddArrayToObject(document, "obstacles");
    FOR_EACH (const char, obstacle, report->obstacles)
        cJSON_AddItemToArray(obstacles, cJSON_CreateString(obstacle));
    add_processes(document, analysis);
}

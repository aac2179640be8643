#include "render/json_parts.h"

#include <inttypes.h>

#include "detect/load.h"
#include "read/ranks.h"
#include "text/printable.h"

void json_integer(cJSON *object, const char *key, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRIu64, value);
    cJSON_AddRawToObject(object, key, digits);
}

void json_integer_or_null(cJSON *object, const char *key, uint64_t value, bool known)
{
    if (known)
        json_integer(object, key, value);
    else
        cJSON_AddNullToObject(object, key);
}

void json_text(cJSON *object, const char *key, const char *text_or_null)
{
    g_autofree char *valid = text_or_null ? g_utf8_make_valid(text_or_null, -1) : NULL;

    cJSON_AddItemToObject(object, key, valid ? cJSON_CreateString(valid) : cJSON_CreateNull());
}

void json_address(cJSON *object, const char *key, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof digits, "0x%" PRIx64, value);
    cJSON_AddStringToObject(object, key, digits);
}

cJSON *json_append(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}

cJSON *json_document(const char *command, const struct job *job)
{
    cJSON *document = cJSON_CreateObject();

    json_integer(document, "schema", 1);
    json_text(document, "command", command);
    cJSON *warnings = cJSON_AddArrayToObject(document, "warnings");
    FOR_EACH (const char, warning, job->warnings)
        cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
    return document;
}

void json_rank(cJSON *object, const struct process *process)
{
    struct rank rank = rank_of(process);

    json_integer_or_null(object, "rank", rank.number, rank.is_known);
}

void json_frames(cJSON *object, const GArray *symbols)
{
    static const char *const languages[] = {"native", "python", "java"};
    cJSON *frames = cJSON_AddArrayToObject(object, "stack");

    FOR_EACH_VALUE (const struct symbol, symbol, symbols) {
        cJSON *frame = json_append(frames);
        json_text(frame, "function", symbol->function);
        json_text(frame, "file", symbol->file);
        json_integer_or_null(frame, "line", symbol->line, symbol->line);
        json_text(frame, "module", symbol->module);
        json_text(frame, "lang", languages[symbol->language]);
        cJSON_AddBoolToObject(frame, "user", symbol->is_user);
        if (symbol->language == LANGUAGE_NATIVE && (symbol->module || !symbol->function))
            json_address(frame, "offset", symbol->offset);
        if (symbol->path && g_strcmp0(symbol->path, symbol->file) != 0)
            json_text(frame, "path", symbol->path);
        if (symbol->unavailable)
            cJSON_AddTrueToObject(frame, "unavailable");
    }
}

void json_stack(cJSON *object, struct symbols *symbols, uint32_t stack)
{
    json_frames(object, symbols_of(symbols, stack));
    cJSON_AddBoolToObject(object, "stack_cut", job_stack(symbols_job(symbols), stack)->cut);
}

static void add_known_rank(cJSON *object, const struct process *process)
{
    if (rank_of(process).is_known)
        json_rank(object, process);
}

void json_thread_bytes(cJSON *object, const GArray *threads)
{
    cJSON *list = cJSON_AddArrayToObject(object, "threads");

    FOR_EACH_VALUE (const struct thread_bytes, share, threads) {
        cJSON *entry = json_append(list);
        json_integer_or_null(entry, "pid", share->thread->process->pid, share->thread->process->pid);
        add_known_rank(entry, share->thread->process);
        json_integer(entry, "tid", share->thread->tid);
        json_text(entry, "name", *share->thread->name ? share->thread->name : NULL);
        json_integer(entry, "bytes", share->bytes);
        cJSON_AddBoolToObject(entry, "ended", share->ended);
    }
    g_autoptr(GArray) sums = sum_by_process(threads);
    list = cJSON_AddArrayToObject(object, "processes");
    FOR_EACH_VALUE (const struct process_bytes, sum, sums) {
        cJSON *entry = json_append(list);
        json_integer_or_null(entry, "pid", sum->process->pid, sum->process->pid);
        json_text(entry, "host", *sum->process->host ? sum->process->host : NULL);
        add_known_rank(entry, sum->process);
        json_integer(entry, "bytes", sum->bytes);
    }
}

/* cJSON escapes the C0 controls. The other obeyed characters can only occur inside strings. */
void json_put(FILE *out, const char *json)
{
    for (const char *at = json; *at;) {
        size_t plain = strcspn(at, "\x7f\xc2\xd8\xe2\xef"); /* the bytes that such a character begins with */
        fwrite(at, 1, plain, out);
        at += plain;
        if (!*at)
            break;
        gunichar character = g_utf8_get_char_validated(at, -1);
        if (is_obeyed(character)) {
            fprintf(out, "\\u%04x", character);
            at = g_utf8_next_char(at);
        } else {
            fputc(*at++, out);
        }
    }
}

void json_write(FILE *out, cJSON *document, bool on_one_line)
{
    char *text = on_one_line ? cJSON_PrintUnformatted(document) : cJSON_Print(document);

    json_put(out, text ?: "");
    fputc('\n', out);
    cJSON_free(text);
    cJSON_Delete(document);
}

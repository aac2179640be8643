/* Findings as SARIF 2.1.0, which code hosts show on the line in a pull request. */
#include "render/identity.h"
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"

enum {
    /* GitHub refuses a file with more results. */
    MOST_RESULTS = 25000,
    /* It also refuses one of over 10 MB gzipped, and stacks are most of the bulk. */
    MOST_STACKS = 1000,
};

static char *repository_above(const char *start)
{
    for (char *folder = g_strdup(start);;) {
        g_autofree char *marker = g_build_filename(folder, ".git", NULL);
        if (g_file_test(marker, G_FILE_TEST_EXISTS))
            return folder;
        char *parent = g_path_get_dirname(folder);
        bool at_root = strcmp(parent, folder) == 0;
        g_free(folder);
        folder = parent;
        if (at_root) {
            g_free(folder);
            return NULL;
        }
    }
}

static const char *below(const char *path, const char *folder)
{
    size_t length = folder ? strlen(folder) : 0;

    return length > 1 && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* From the repository that we are run in, or the file's own. Failing those, `fallback` is the best guess. */
static char *relative_path(const char *path, const char *fallback)
{
    g_autofree char *here = g_get_current_dir(), *ours = repository_above(here);

    if (below(path, ours))
        return g_strdup(below(path, ours));
    g_autofree char *its = g_path_is_absolute(path) ? repository_above(path) : NULL;
    return g_strdup(below(path, its) ?: below(path, here) ?: fallback);
}

/* Brackets would make a link, and braces a placeholder. */
static void add_message(cJSON *object, const char *key, const char *text)
{
    g_autoptr(GString) escaped = g_string_new("");

    for (; *text; text++) {
        if (strchr("[]", *text))
            g_string_append_c(escaped, '\\');
        else if (strchr("{}", *text))
            g_string_append_c(escaped, *text);
        g_string_append_c(escaped, *text);
    }
    json_text(cJSON_AddObjectToObject(object, key), "text", escaped->str);
}

/* GitHub needs a line, so where none is known the first stands for the whole file. */
static void add_file(cJSON *location, const char *whole_path, const char *fallback, unsigned line)
{
    g_autofree char *path = relative_path(whole_path, fallback);
    g_autofree char *escaped = g_uri_escape_string(path, "/", false);
    g_autofree char *uri = g_strconcat(*path == '/' ? "file://" : "", escaped, NULL);
    cJSON *physical = cJSON_AddObjectToObject(location, "physicalLocation"),
          *artifact = cJSON_AddObjectToObject(physical, "artifactLocation");

    json_text(artifact, "uri", uri);
    if (*path != '/')
        json_text(artifact, "uriBaseId", "%SRCROOT%");
    json_integer(cJSON_AddObjectToObject(physical, "region"), "startLine", MAX(line, 1));
}

static bool has_source(const struct symbol *symbol)
{
    return symbol->file && symbol->path && *symbol->file;
}

static void add_frame(cJSON *location, const struct symbol *symbol)
{
    if (symbol->function)
        json_text(json_append(cJSON_AddArrayToObject(location, "logicalLocations")), "fullyQualifiedName",
                  symbol->function);
    if (has_source(symbol))
        add_file(location, symbol->path, symbol->file, symbol->line);
}

/* The user's innermost frame that has a source file, or else the frame that the other reports lead with. */
static const struct symbol *frame_to_show(const GArray *frames)
{
    static const struct symbol unknown;

    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->is_user && has_source(symbol))
            return symbol;
    return frames->len ? &g_array_index(frames, struct symbol, first_user_frame(frames)) : &unknown;
}

/* GitHub refuses the whole file if one result names no file. Without a source file the binary stands in, and
 * without a stack the program does. A binary outside the repository goes by its name alone, since its folder
 * may differ in each run. */
static void add_location(cJSON *result, const struct job *job, const GArray *frames)
{
    cJSON *location = json_append(cJSON_AddArrayToObject(result, "locations"));
    const struct symbol *symbol = frame_to_show(frames);
    const struct process *process = job->processes->pdata[0];

    add_frame(location, symbol);
    if (has_source(symbol))
        return;
    const char *program = process->argv->len ? process->argv->pdata[0] : process->trace_path;
    g_autofree char *binary = g_canonicalize_filename(symbol->module ?: program, NULL);
    g_autofree char *name = g_path_get_basename(binary);
    add_file(location, binary, name, 0);
}

static void add_stack(cJSON *result, const GArray *frames)
{
    cJSON *list = cJSON_AddArrayToObject(json_append(cJSON_AddArrayToObject(result, "stacks")), "frames");

    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        cJSON *frame = json_append(list);
        if (symbol->module)
            json_text(frame, "module", symbol->module);
        add_frame(cJSON_AddObjectToObject(frame, "location"), symbol);
    }
}

/* GitHub reads only primaryLocationLineHash. Left to itself it hashes the line, and so shows the callers of
 * one allocating helper as one alert. */
static void add_fingerprints(cJSON *result, const struct finding *finding, guint number)
{
    cJSON *fingerprints = cJSON_AddObjectToObject(result, "partialFingerprints");
    g_autofree char *numbered = g_strdup_printf("%s:%u", finding->fingerprint, number);

    json_text(fingerprints, "gputrace/v1", finding->fingerprint);
    json_text(fingerprints, "primaryLocationLineHash", numbered);
}

static void describe(cJSON *result, const struct finding *finding)
{
    g_autoptr(GString) text = g_string_new("");

    json_text(result, "ruleId", finding_kinds[finding->kind].name);
    json_integer(result, "ruleIndex", finding->kind);
    json_text(result, "level", finding->fails ? "error" : "note");
    say_headline(text, finding);
    say(text, finding->ranges->len ? ". " : ".");
    say_ranges_of(text, finding);
    FOR_EACH (const char, sentence, finding->advice)
        say(text, " %s", sentence);
    add_message(result, "message", text->str);
}

/* Failing findings come first. Excused ones are left out, because GitHub ignores SARIF's `suppressions` and
 * would open an alert for each. */
static void add_results(cJSON *run, struct analysis *analysis)
{
    cJSON *results = cJSON_AddArrayToObject(run, "results");
    g_autoptr(GHashTable) numbers = number_namesakes(analysis);
    unsigned count = 0;

    for (int fails = 1; fails >= 0; fails--) {
        FOR_EACH (const struct finding, finding, analysis->findings) {
            if (finding->fails != fails || finding->suppressed || finding->in_baseline ||
                ++count > MOST_RESULTS)
                continue;
            const GArray *frames = symbols_of(analysis->symbols, finding->stack);
            cJSON *result = json_append(results);
            describe(result, finding);
            add_fingerprints(result, finding, GPOINTER_TO_UINT(g_hash_table_lookup(numbers, finding)));
            add_location(result, analysis->job, frames);
            if (frames->len && count <= MOST_STACKS)
                add_stack(result, frames);
        }
    }
    if (count > MOST_RESULTS)
        job_warn(analysis->job, "this file has %d of %u findings; --format json has them all", MOST_RESULTS,
                 count);
}

/* GitHub requires all three texts. */
static void add_rule(cJSON *rule, const struct kind_description *kind)
{
    g_autofree char *description =
        g_strdup_printf("%s. By default this %s the gate.", kind->meaning,
                        kind->fails_by_default ? "fails" : "is a note, and does not fail");
    g_autofree char *help =
        g_strdup_printf("%s. `gputrace-report check` prints the stack and says what to do. To accept it, use "
                        "--write-baseline, or a suppression that begins with `%s:`.",
                        kind->meaning, kind->detector->rule_name);

    json_text(rule, "id", kind->name);
    add_message(rule, "shortDescription", kind->meaning);
    add_message(rule, "fullDescription", description);
    add_message(rule, "help", help);
}

static void add_tool(cJSON *run)
{
    cJSON *driver = cJSON_AddObjectToObject(cJSON_AddObjectToObject(run, "tool"), "driver");

    json_text(driver, "name", "gputrace");
    json_text(driver, "version", GPUTRACE_VERSION);
    cJSON *rules = cJSON_AddArrayToObject(driver, "rules");
    for (unsigned kind = 0; kind < FINDING_KIND_COUNT; kind++)
        add_rule(json_append(rules), &finding_kinds[kind]);
}

void render_sarif(FILE *out, const struct report *report)
{
    cJSON *document = cJSON_CreateObject();

    json_text(document, "$schema",
              "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json");
    json_text(document, "version", "2.1.0");
    cJSON *run = json_append(cJSON_AddArrayToObject(document, "runs"));
    add_tool(run);
    add_results(run, report->analysis);
    cJSON *invocation = json_append(cJSON_AddArrayToObject(run, "invocations"));
    cJSON_AddBoolToObject(invocation, "executionSuccessful", !report->obstacles->len);
    cJSON *notifications = cJSON_AddArrayToObject(invocation, "toolExecutionNotifications");
    FOR_EACH (const char, warning, report->analysis->job->warnings)
        add_message(json_append(notifications), "message", warning);
    json_write(out, document, false);
}

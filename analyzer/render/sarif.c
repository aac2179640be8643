/* Findings as SARIF 2.1.0, which code hosts show on the line in a pull request. */
#include "render/json_parts.h"
#include "render/prose.h"
#include "render/render.h"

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

/* From the repository that we are run in, or the file's own. Failing those, the compiler's view is the best
 * guess. */
static char *relative_path(const struct symbol *symbol)
{
    g_autofree char *here = g_get_current_dir(), *ours = repository_above(here);
    g_autofree char *its = g_path_is_absolute(symbol->path) ? repository_above(symbol->path) : NULL;

    return g_strdup(below(symbol->path, ours) ?: below(symbol->path, its) ?: below(symbol->path, here) ?: symbol->file);
}

/* Brackets would make a link, and braces a placeholder. */
static void add_message(cJSON *object, const char *key, const char *text)
{
    g_autoptr(GString) escaped = g_string_new("");

    for (; *text; text++)
        g_string_append_printf(escaped,
                               strchr("[]", *text)   ? "\\%c"
                               : strchr("{}", *text) ? "%c%c"
                                                     : "%c",
                               *text, *text);
    json_text(cJSON_AddObjectToObject(object, key), "text", escaped->str);
}

static void add_location(cJSON *location, const struct symbol *symbol)
{
    if (symbol->function)
        json_text(json_append(cJSON_AddArrayToObject(location, "logicalLocations")), "fullyQualifiedName",
                  symbol->function);
    if (!symbol->file || !symbol->path)
        return;
    g_autofree char *path = relative_path(symbol), *escaped = g_uri_escape_string(path, "/", false);
    g_autofree char *uri = g_strconcat(*path == '/' ? "file://" : "", escaped, NULL);
    cJSON *physical = cJSON_AddObjectToObject(location, "physicalLocation"),
          *artifact = cJSON_AddObjectToObject(physical, "artifactLocation");
    json_text(artifact, "uri", uri);
    if (*path != '/')
        json_text(artifact, "uriBaseId", "%SRCROOT%");
    if (symbol->line)
        json_integer(cJSON_AddObjectToObject(physical, "region"), "startLine", symbol->line);
}

static void add_result(cJSON *results, struct analysis *analysis, const struct finding *finding)
{
    const GArray *frames = symbols_of(analysis->symbols, finding->stack);
    g_autoptr(GString) text = g_string_new("");
    cJSON *result = json_append(results);

    json_text(result, "ruleId", finding_kinds[finding->kind].name);
    json_integer(result, "ruleIndex", finding->kind);
    json_text(result, "level", finding->fails ? "error" : "note");
    say_headline(text, finding);
    say(text, ".");
    FOR_EACH (const char, sentence, finding->advice)
        say(text, " %s", sentence);
    add_message(result, "message", text->str);
    json_text(cJSON_AddObjectToObject(result, "partialFingerprints"), "gputrace/v1", finding->fingerprint);
    if (finding->suppressed || finding->in_baseline)
        json_text(json_append(cJSON_AddArrayToObject(result, "suppressions")), "kind", "external");
    if (!frames->len)
        return;
    add_location(json_append(cJSON_AddArrayToObject(result, "locations")),
                 &g_array_index(frames, struct symbol, first_user_frame(frames)));
    cJSON *list = cJSON_AddArrayToObject(json_append(cJSON_AddArrayToObject(result, "stacks")), "frames");
    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        cJSON *frame = json_append(list);
        if (symbol->module)
            json_text(frame, "module", symbol->module);
        add_location(cJSON_AddObjectToObject(frame, "location"), symbol);
    }
}

static void add_tool(cJSON *run)
{
    cJSON *driver = cJSON_AddObjectToObject(cJSON_AddObjectToObject(run, "tool"), "driver");

    json_text(driver, "name", "gputrace");
    json_text(driver, "version", GPUTRACE_VERSION);
    cJSON *rules = cJSON_AddArrayToObject(driver, "rules");
    for (unsigned kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        cJSON *rule = json_append(rules);
        json_text(rule, "id", finding_kinds[kind].name);
        add_message(rule, "shortDescription", finding_kinds[kind].meaning);
    }
}

void render_sarif(FILE *out, const struct report *report)
{
    cJSON *document = cJSON_CreateObject();

    json_text(document, "$schema",
              "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json");
    json_text(document, "version", "2.1.0");
    cJSON *run = json_append(cJSON_AddArrayToObject(document, "runs"));
    add_tool(run);
    cJSON *results = cJSON_AddArrayToObject(run, "results");
    FOR_EACH (struct finding, finding, report->analysis->findings)
        add_result(results, report->analysis, finding);
    cJSON *invocation = json_append(cJSON_AddArrayToObject(run, "invocations"));
    cJSON_AddBoolToObject(invocation, "executionSuccessful", !report->obstacles->len);
    cJSON *notifications = cJSON_AddArrayToObject(invocation, "toolExecutionNotifications");
    FOR_EACH (const char, warning, report->analysis->job->warnings)
        add_message(json_append(notifications), "message", warning);
    json_write(out, document, false);
}

/* Findings as JUnit XML: a test case for each, and one for whether the run could be judged at all. */
#include "render/identity.h"
#include "render/prose.h"
#include "render/render.h"

/* say() has already replaced the characters that XML cannot hold. */
static void put(GString *xml, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void put(GString *xml, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *escaped = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(xml, escaped);
}

/* The name holds no line or offset, or an edit above the site would show as one case fixed and one new. */
static void put_finding(GString *xml, struct analysis *analysis, const struct finding *finding, guint number)
{
    g_autoptr(GString) name = g_string_new(""), headline = g_string_new(""), body = g_string_new("");
    const char *kind = finding_kinds[finding->kind].name;

    say(name, "%s", kind);
    if (number > 1)
        say(name, " #%u", number);
    if (*finding->functions)
        say(name, " at %s", finding->functions);
    say_headline(headline, finding);
    say_body(body, analysis, finding);
    put(xml, "    <testcase classname=\"gputrace.%s\" name=\"%s\">\n", finding_detector(finding)->rule_name,
        name->str);
    if (finding->fails)
        put(xml, "      <failure type=\"%s\" message=\"%s\">%s</failure>\n", kind, headline->str, body->str);
    else if (finding->suppressed || finding->in_baseline)
        put(xml, "      <skipped message=\"%s\"/>\n", headline->str);
    else
        put(xml, "      <system-out>%s\n%s</system-out>\n", headline->str, body->str);
    put(xml, "    </testcase>\n");
}

void render_junit(FILE *out, const struct report *report)
{
    struct analysis *analysis = report->analysis;
    g_autoptr(GString) cases = g_string_new(""), warnings = g_string_new(""), obstacle = g_string_new("");
    g_autoptr(GHashTable) numbers = number_namesakes(analysis);
    unsigned failures = 0, skipped = 0, errors = report->obstacles->len > 0;

    FOR_EACH (struct finding, finding, analysis->findings) {
        put_finding(cases, analysis, finding, GPOINTER_TO_UINT(g_hash_table_lookup(numbers, finding)));
        failures += finding->fails;
        skipped += finding->suppressed || finding->in_baseline;
    }
    FOR_EACH (const char, warning, analysis->job->warnings) {
        say(warnings, "%s", warning);
        end_line(warnings);
    }
    put(cases, "    <testcase classname=\"gputrace.%s\" name=\"the trace is whole\">\n", report->command);
    if (errors) {
        say(obstacle, "%s", (const char *)report->obstacles->pdata[0]);
        put(cases, "      <error type=\"inconclusive\" message=\"%s\"/>\n", obstacle->str);
    }
    put(cases, "    </testcase>\n    <system-err>%s</system-err>\n", warnings->str);
    unsigned tests = analysis->findings->len + 1;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites tests=\"%u\" failures=\"%u\" "
            "errors=\"%u\">\n"
            "  <testsuite name=\"gputrace %s\" tests=\"%u\" failures=\"%u\" errors=\"%u\" "
            "skipped=\"%u\">\n%s  </testsuite>\n</testsuites>\n",
            tests, failures, errors, report->command, tests, failures, errors, skipped, cases->str);
}

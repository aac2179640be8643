/* Findings as Markdown, for a job summary or a comment on a pull request. */
#include "render/prose.h"
#include "render/render.h"

static void put_inline(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&@", *text))
            fprintf(out, "&#%d;", *text);
        else
            fprintf(out,
                    strchr("\\`*_{}[]()#+!|~$:", *text) && !(*text == ':' && text[1] == ' ') ? "\\%c" : "%c",
                    *text);
    }
}

/* The fence is longer than any run of backticks inside it. */
static void put_block(FILE *out, const char *text)
{
    size_t longest = 2;

    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = MAX(longest, strspn(at, "`"));
    g_autofree char *fence = g_strnfill(longest + 1, '`');
    if (*text)
        fprintf(out, "%stext\n%s%s\n\n", fence, text, fence);
}

static void put_line(FILE *out, const char *lead, GString *text)
{
    fputs(lead, out);
    put_inline(out, text->str);
    fputs("\n\n", out);
    g_string_truncate(text, 0);
}

void render_markdown(FILE *out, const struct report *report)
{
    struct analysis *analysis = report->analysis;
    g_autoptr(GString) text = g_string_new("");

    say(text, "gputrace %s - ", report->command);
    say_verdict(text, report);
    put_line(out, "## ", text);
    say_processes(text, analysis);
    put_block(out, text->str);
    g_string_truncate(text, 0);
    for (int is_first = 1; is_first >= 0; is_first--) {
        FOR_EACH (struct finding, finding, analysis->findings) {
            if (comes_before_notes(finding) != is_first || finding->suppressed || finding->in_baseline ||
                is_told_with_cause(finding))
                continue;
            say_headline(text, finding);
            put_line(out, finding->fails ? "### " : "#### Note, ", text);
            say_body(text, analysis, finding);
            put_block(out, text->str);
            g_string_truncate(text, 0);
        }
    }
    FOR_EACH (const char, warning, analysis->job->warnings) {
        say(text, "%s", warning);
        put_line(out, "**Warning:** ", text);
    }
}

#include "cli/formats.h"

#include "render/export.h"
#include "render/render.h"

static void dump_text(FILE *out, struct analysis *analysis)
{
    render_dump(out, analysis, false);
}

static void dump_json(FILE *out, struct analysis *analysis)
{
    render_dump(out, analysis, true);
}

// clang-format off
const struct format report_formats[] = {
    {"text", .write_report = render_text, .is_for_people = true},
    {"json", .write_report = render_json},
    {"junit", .write_report = render_junit},
    {"sarif", .write_report = render_sarif},
    {"markdown", .write_report = render_markdown},
    {0},
};

const struct format summary_formats[] = {
    {"text", .write_run = render_summary_text, .is_for_people = true},
    {"json", .write_run = render_summary_json},
    {0},
};

const struct format peak_formats[] = {
    {"text", .write_run = render_peak_text, .is_for_people = true},
    {"json", .write_run = render_peak_json},
    {0},
};

const struct format ranges_formats[] = {
    {"text", .begin = render_ranges_begin, .write_run = render_ranges_text, .is_for_people = true},
    {"json", .begin = render_ranges_begin, .write_run = render_ranges_json},
    {0},
};

const struct format dump_formats[] = {
    {"text", .write_run = dump_text, .is_for_people = true},
    {"json", .write_run = dump_json},
    {0},
};

const struct format export_formats[] = {
    {"perfetto", .begin = export_perfetto_begin, .write_run = export_perfetto_end},
    {"pprof", .write_run = export_pprof, .binary_noun = "a pprof profile"},
    {"folded", .write_measured = export_folded},
    {"csv", .write_run = export_csv},
    {"torch", .write_run = export_torch, .binary_noun = "a PyTorch snapshot"},
    {.name = "openmetrics"}, /* it can follow a run, so run_metrics() writes it */
    {0},
};
// clang-format on

const struct format *format_named(const struct format *formats, const char *name)
{
    for (const struct format *format = formats; format->name; format++)
        if (g_ascii_strcasecmp(name, format->name) == 0)
            return format;
    return NULL;
}

char *format_names(const struct format *formats)
{
    GString *names = g_string_new(formats->name);

    for (const struct format *format = formats + 1; format->name; format++)
        g_string_append_printf(names, "|%s", format->name);
    return g_string_free(names, false);
}

/* gputrace-report: the table of commands. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "cli/command_line.h"

#define ONLY_FORMAT(format_name) ((const struct format[]){{.name = (format_name)}, {0}})

// clang-format off
static const struct command commands[] = {
    {"summary", run_summary, summary_formats,
     .takes = {[FOR_SELECTING] = true},
     .operands = "TRACE...",
     .purpose = "What ran, the totals, and who held each device at its peak",
     .examples = "trace.bin\n--format json --device cuda:1 traces/"},
    {"peak", run_summary, peak_formats,
     .takes = {[FOR_SELECTING] = true},
     .operands = "TRACE...",
     .purpose = "What filled each device at its peak: by role, by line and by range",
     .examples = "trace.bin\n--format json --device cuda:1 traces/"},
    {"ranges", run_summary, ranges_formats,
     .takes = {[FOR_SELECTING] = true},
     .operands = "TRACE...",
     .purpose = "For each range, test or cell: how often it ran, its peak, what it left behind",
     .examples = "trace.bin\n--format json --from warmed-up traces/"},
    {"check", run_detectors, report_formats, all_detectors,
     .takes = {[FOR_SELECTING] = true, [FOR_GATE] = true, [FOR_BASELINE] = true},
     .operands = "TRACE...",
     .purpose = "All the detectors in one pass: the CI gate",
     .examples = "--write-baseline gputrace.baseline traces/\n"
                 "--baseline gputrace.baseline --format junit -o gpu.xml traces/"},
    {"diff", run_diff, report_formats, all_detectors,
     .takes = {[FOR_SELECTING] = true, [FOR_GATE] = true},
     .operands = "OLD NEW",
     .purpose = "What changed between two runs, site by site",
     .examples = "--tolerance 10 before.bin after.bin"},
    {"merge", run_merge, report_formats,
     .takes = {[FOR_GATE] = true, [FOR_BASELINE] = true},
     .operands = "REPORT.json...",
     .purpose = "One verdict from the JSON reports of many hosts or ranks",
     .examples = "reports/\n--baseline gputrace.baseline --format junit -o gpu.xml reports/*.json"},
    {"pack", run_pack, ONLY_FORMAT("trace"),
     .operands = "-o FILE TRACE...",
     .purpose = "One trace of the whole run with its symbols, to read without the binaries",
     .examples = "-o run.gputrace trace.bin"},
    {"dump", run_dump, dump_formats,
     .takes = {[FOR_SELECTING] = true},
     .operands = "TRACE...",
     .purpose = "Every event, one a line",
     .examples = "trace.bin | less\n--format json trace.bin"},
    {"html", run_html, ONLY_FORMAT("html"), all_detectors,
     .takes = {[FOR_SELECTING] = true, [FOR_GATE] = true},
     .operands = "TRACE...",
     .purpose = "One page with the findings, a timeline and a flame graph, to open offline",
     .examples = "-o report.html trace.bin\n--no-source --capacity 8G -o report.html traces/"},
    {"export", run_export, export_formats,
     .takes = {[FOR_SELECTING] = true, [FOR_EXPORT] = true},
     .operands = "TRACE...",
     .purpose = "The run for Perfetto, PyTorch's viewer, pprof, Prometheus, a flame graph or a spreadsheet",
     .examples = "--format pprof -o gpu.pprof trace.bin\n"
                 "--format folded --measure peak trace.bin | flamegraph.pl > peak.svg"},
    {"top", run_top, ONLY_FORMAT("text"), all_detectors,
     .takes = {[FOR_SELECTING] = true, [FOR_GATE] = true},
     .operands = "TRACE...",
     .purpose = "A live view of a running program, or into a pipe one snapshot",
     .examples = "trace.bin\n--capacity 8G traces/ | head"},
    {"meter", run_meter, ONLY_FORMAT("json"),
     .operands = "TRACE",
     .purpose = "For test runners: what each stretch of a running process takes and leaves",
     .examples = "trace.bin < requests"},
};
// clang-format on

/* Each detector has a command that is `check` with that detector alone. */
static void add_detector_commands(GArray *table, const struct command *check)
{
#define ALONE(name) {&name##_detector, NULL},
    static const struct detector *const lists[][2] = {DETECTORS(ALONE)};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const struct detector *detector = lists[i][0];
        struct command command = *check;
        command.name = detector->command;
        command.detectors = lists[i];
        command.purpose = detector->purpose;
        command.examples = detector->examples;
        g_array_append_val(table, command);
    }
}

/* Returns every struct command, in the order of --help, with an empty one after them. */
static GArray *list_commands(void)
{
    GArray *table = g_array_new(true, false, sizeof(struct command));

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (commands[i].run == run_detectors)
            add_detector_commands(table, &commands[i]);
        g_array_append_val(table, commands[i]);
    }
    return table;
}

/* Traces that can stay open need not be opened again for each chunk. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int main(int argc, char **argv)
{
    struct options options = {0};
    g_autoptr(GArray) table = list_commands();
    int status = command_line_read(&options, &g_array_index(table, struct command, 0), argc, argv);

    /* Output past a file size limit is then an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
    allow_many_files();
    if (status == GO_ON)
        status = options.only_validate ? STATUS_CLEAN : options.command->run(&options);
    options_clear(&options);
    return status;
}

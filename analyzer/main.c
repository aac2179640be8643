/* gputrace-report: the table of commands. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "cli/commands.h"

#define DETECTOR(name, detectors, purpose, examples)                                                         \
    {                                                                                                        \
        name, run_detectors, detectors, FOR_SELECTING | FOR_GATE | FOR_BASELINE, REPORT_FORMATS, "TRACE...", \
            purpose, examples                                                                                \
    }
#define REPORT_FORMATS "text|json|junit|sarif|markdown"

// clang-format off
static const struct command commands[] = {
    {"summary", run_summary, 0, FOR_SELECTING, "text|json", "TRACE...",
     "What ran, the totals, and who held each device at its peak",
     "trace.bin\n--format json --device cuda:1 traces/"},
    DETECTOR("leaks", 1 << DETECT_LEAKS, "What was never given back, and from where",
             "trace.bin\n--from step-10 --to step-20 trace.bin"),
    DETECTOR("thrash", 1 << DETECT_THRASH, "Where memory is given back and bought again in a loop",
             "trace.bin\narrayfire.log"),
    DETECTOR("oversub", 1 << DETECT_OVERSUB, "Which threads and processes ask more of a device than it has",
             "--capacity 8G trace.bin\n--thread-budget 512M trace.bin"),
    DETECTOR("oom", 1 << DETECT_OOM, "For a failed allocation or a sudden death, who held the memory then",
             "trace.bin"),
    DETECTOR("misuse", 1 << DETECT_MISUSE, "Double frees, frees of unknown handles, the wrong free function",
             "trace.bin"),
    DETECTOR("check", ALL_DETECTORS, "All five detectors in one pass: the CI gate",
             "--write-baseline gputrace.baseline traces/\n--baseline gputrace.baseline --format junit -o gpu.xml traces/"),
    {"diff", run_diff, ALL_DETECTORS, FOR_SELECTING | FOR_GATE, REPORT_FORMATS, "OLD NEW",
     "What changed between two runs, site by site",
     "--tolerance 10 before.bin after.bin"},
    {"pack", run_pack, 0, 0, "trace", "-o FILE TRACE...",
     "One trace of the whole run with its symbols, to read without the binaries",
     "-o run.gputrace trace.bin"},
    {"dump", run_dump, 0, FOR_SELECTING, "text|json", "TRACE...",
     "Every event, one a line",
     "trace.bin | less\n--format json trace.bin"},
    {"html", run_html, ALL_DETECTORS, FOR_SELECTING | FOR_GATE | FOR_PAGE, "html", "TRACE...",
     "One page with the findings, a timeline and a flame graph, to open offline",
     "-o report.html trace.bin\n--no-source --capacity 8G -o report.html traces/"},
    {"export", run_export, 0, FOR_SELECTING | FOR_EXPORT, "perfetto|pprof|folded|csv", "TRACE...",
     "The run for Perfetto, pprof, a flame-graph tool or a spreadsheet",
     "--format pprof -o gpu.pprof trace.bin\n--format folded --measure peak trace.bin | flamegraph.pl > peak.svg"},
    {"top", run_top, ALL_DETECTORS, FOR_SELECTING | FOR_GATE, "text", "TRACE...",
     "A live view of a running program, or into a pipe one snapshot",
     "trace.bin\n--capacity 8G traces/ | head"},
    {0},
};
// clang-format on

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
    int status = options_parse(&options, commands, argc, argv);

    /* Output past a file size limit is then an error like any other. */
    signal(SIGXFSZ, SIG_IGN);
    allow_many_files();
    if (status < 0)
        status = options.only_validate ? STATUS_CLEAN : options.command->run(&options);
    options_clear(&options);
    return status;
}

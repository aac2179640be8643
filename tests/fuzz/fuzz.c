/* libFuzzer targets for everything that the analyzer reads. FUZZ_TARGET names one. Checksums are not checked
 * in this build, or no changed input would get past them. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/formats.h"
#include "gate/baseline.h"
#include "gate/suppressions.h"
#include "read/files.h"
#include "read/inputs.h"
#include "render/export.h"
#include "render/html.h"
#include "render/pack.h"
#include "render/render.h"

/* A fixed log gives the suppressions and the baseline findings to be applied to. */
static const char leaking_log[] = "[mem][7] [ cuda/memory.cpp:155 ] nativeAlloc: 1 KB 0x1000\n";

static const char *target;
static char *folder, *trace_path, *ring_path;
static FILE *sink;

static void save(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "w");

    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file))
        abort();
}

static void remove_files(void)
{
    unlink(trace_path);
    unlink(ring_path);
    rmdir(folder);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    target = getenv("FUZZ_TARGET") ?: "trace";
    folder = g_dir_make_tmp("gputrace-fuzz-XXXXXX", NULL);
    trace_path = g_build_filename(folder, "trace.bin", NULL);
    ring_path = g_strconcat(trace_path, RING_SUFFIX, NULL);
    sink = fopen("/dev/null", "w");
    return atexit(remove_files);
}

static void render_all(const struct report *report)
{
    for (const struct format *format = report_formats; format->name; format++)
        format->write_report(sink, report);
    render_suppressions(sink, report);
    for (const struct format *format = summary_formats; format->name; format++)
        format->write_run(sink, report->analysis);
    cJSON_Delete(page_data(report, false));
    export_torch(sink, report->analysis);
    render_pack(sink, report->analysis);
    render_dump(sink, report->analysis, false);
}

static void analyse(struct gate_options *gate)
{
    struct job *job = job_new();
    struct analysis_options options = {.thread_budget = 1 << 20};
    struct report report = {.command = "check"};

    if (!inputs_open(job, (char *[]){trace_path, NULL}) ||
        !(report.analysis = analysis_new(job, &options, all_detectors))) {
        job_free(job);
        return;
    }
    model_replay(report.analysis->model);
    analysis_report(report.analysis);
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
        gate->failing_kinds.has[kind] = true;
    gate_judge(&report, gate);
    render_all(&report);
    report_clear(&report);
}

/* The input is a log, a snapshot, or a trace followed by its ring if it has one. */
static void fuzz_trace(const uint8_t *bytes, size_t size)
{
    const uint8_t *ring = memmem(bytes, size, RING_MAGIC, MAGIC_SIZE) ?: bytes + size;

    save(trace_path, bytes, (size_t)(ring - bytes));
    save(ring_path, ring, (size_t)(bytes + size - ring));
    analyse(&(struct gate_options){0});
}

static void fuzz_gate_file(const uint8_t *bytes, size_t size, bool is_baseline)
{
    g_autoptr(GArray) entries = is_baseline ? baseline_new() : suppressions_new();
    g_autofree char *text = text_from_bytes((const char *)bytes, size);
    g_autofree char *error = (is_baseline ? baseline_read : suppressions_read)(entries, "input", text);

    save(trace_path, leaking_log, sizeof leaking_log - 1);
    if (!error)
        analyse(&(struct gate_options){.baseline = is_baseline ? entries : NULL,
                                       .rules = is_baseline ? NULL : entries});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (strcmp(target, "baseline") == 0 || strcmp(target, "suppressions") == 0)
        fuzz_gate_file(bytes, size, *target == 'b');
    else
        fuzz_trace(bytes, size);
    return 0;
}

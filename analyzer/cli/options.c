#include "cli/options.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>

#include "gate/baseline.h"
#include "gate/suppressions.h"
#include "gputrace/hint.h"
#include "gputrace/size.h"
#include "render/prose.h"

// clang-format off
#define OPTIONS(X) \
    X(FORMAT,           "format",           "NAME",     FOR_ALL,       "one of the formats above") \
    X(OUTPUT,           "output",           "FILE",     FOR_ALL,       "write there, not to standard output; also -o") \
    X(SYSROOT,          "sysroot",          "DIR",      FOR_ALL,       "look for the binaries and debug files below DIR first") \
    X(RUN,              "run",              "ID",       FOR_ALL,       "only the traces of the run whose GPUTRACE_RUN begins with ID") \
    X(PID,              "pid",              "PID",      FOR_SELECTING, "only this process") \
    X(DEVICE,           "device",           "ID",       FOR_SELECTING, "only this device, such as cuda:1") \
    X(FROM,             "from",             "WHEN",     FOR_SELECTING, "only blocks allocated after these seconds, or this mark") \
    X(TO,               "to",               "WHEN",     FOR_SELECTING, "only blocks allocated before then") \
    X(AT,               "at",               "WHEN",     FOR_ALL,       "as if the trace ended at these seconds, or this mark") \
    X(CAPACITY,         "capacity",         "SIZE",     FOR_SELECTING, "as if each device had this much") \
    X(THREAD_BUDGET,    "thread-budget",    "SIZE",     FOR_GATE,      "fail if one thread holds more") \
    X(SUPPRESSIONS,     "suppressions",     "FILE",     FOR_GATE,      "excuse what its rules match; may be repeated") \
    X(GEN_SUPPRESSIONS, "gen-suppressions", NULL,       FOR_GATE,      "print a rule for each failing finding instead of the report") \
    X(BASELINE,         "baseline",         "FILE",     FOR_BASELINE,  "accept its findings until they grow") \
    X(WRITE_BASELINE,   "write-baseline",   "FILE",     FOR_BASELINE,  "accept today's failing findings, and save them there") \
    X(TOLERANCE,        "tolerance",        "PERCENT",  FOR_GATE,      "growth over the baseline to accept (default 0)") \
    X(MAX_BYTES,        "max-bytes",        "SIZE",     FOR_GATE,      "leaked bytes to accept in all") \
    X(FAIL_ON,          "fail-on",          "KIND,...", FOR_GATE,      "the kinds that fail, in place of the default set") \
    X(ALLOW_INCOMPLETE, "allow-incomplete", NULL,       FOR_GATE,      "do not hold a killed process or a damaged trace against the run") \
    X(ALLOW_EMPTY,      "allow-empty",      NULL,       FOR_GATE,      "pass a run that allocated nothing") \
    X(VALIDATE,         "validate",         NULL,       FOR_GATE,      "only check the options and the files that they name") \
    X(NO_SOURCE,        "no-source",        NULL,       FOR_PAGE,      "leave source lines out of the page") \
    X(MEASURE,          "measure",          "NAME",     FOR_EXPORT,    "the bytes of folded stacks: allocated (default), peak or live") \
    X(HELP,             "help",             NULL,       FOR_ALL,       "this text") \
    X(VERSION,          "version",          NULL,       FOR_ALL,       "the version, and the newest trace format that it reads")
// clang-format on

#define OPTION_CONSTANT(constant, ...) OPTION_##constant,
enum option_id {
    OPTIONS(OPTION_CONSTANT) OPTION_COUNT
};

enum {
    GO_ON = -1,
    FIRST_CODE = 256, /* above getopt's own */
};

#define DESCRIBE_OPTION(constant, ...) {__VA_ARGS__},
static const struct option_description {
    const char *name, *value;
    unsigned group;
    const char *meaning;
} descriptions[] = {OPTIONS(DESCRIBE_OPTION)};

int complain(const char *format, ...)
{
    g_autoptr(GString) line = g_string_new("");
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    say(line, "gputrace-report: %s", text);
    fprintf(stderr, "%s\n", line->str);
    return STATUS_ERROR;
}

static int complain_of_unknown(const char *what, const char *prefix, const struct hint *hint,
                               const char *otherwise)
{
    if (hint->best)
        return complain("unknown %s \"%s%s\"; did you mean \"%s%s\"?", what, prefix, hint->typed, prefix,
                        hint->best);
    return complain("unknown %s \"%s%s\"; %s", what, prefix, hint->typed, otherwise);
}

static void print_overview(FILE *out, const struct command *commands)
{
    fputs("Usage: gputrace-report COMMAND [OPTION...] TRACE...\n\n"
          "TRACE is a trace file, a folder of them, or an ArrayFire AF_TRACE=mem log (- for standard "
          "input).\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-8s %s\n", command->name, command->purpose);
    fputs("\nExit status: 0 clean, 1 a failing finding, 2 an error, 3 inconclusive.\n\nExamples:\n"
          "  gputrace run -- ./app\n  gputrace-report check trace.bin\n  gputrace-report COMMAND --help\n",
          out);
}

static void print_help(const struct command *command)
{
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);

    printf("Usage: gputrace-report %s [OPTION...] %s\n\n%s.\n\nFormats: %s\n\nOptions:\n", command->name,
           command->operands, command->purpose, command->formats);
    for (const struct option_description *option = descriptions; option < descriptions + OPTION_COUNT;
         option++) {
        g_autofree char *spelling = g_strdup_printf("--%s %s", option->name, option->value ?: "");
        if (option->group & (command->groups | FOR_ALL))
            printf("  %-22s %s\n", spelling, option->meaning);
    }
    puts("\nExamples:");
    for (char **example = examples; *example; example++)
        printf("  gputrace-report %s %s\n", command->name, *example);
}

static int read_kinds(const char *list, uint32_t *kinds)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", ", -1);

    for (char **name = names; *name; name++) {
        struct hint hint = {.typed = *name};
        for (unsigned kind = 0; **name && kind < FINDING_KIND_COUNT; kind++) {
            hint_consider(&hint, finding_kinds[kind].name);
            *kinds |= (uint32_t)(g_ascii_strcasecmp(*name, finding_kinds[kind].name) == 0) << kind;
        }
        if (**name && (!hint.best || g_ascii_strcasecmp(*name, hint.best) != 0))
            return complain_of_unknown("kind", "", &hint, "gputrace-report(1) lists the kinds");
    }
    return *kinds ? GO_ON : complain("--fail-on needs at least one kind");
}

static int read_size(enum option_id id, const char *value, uint64_t *size)
{
    if (parse_size(value, size) && (*size || id == OPTION_MAX_BYTES))
        return GO_ON;
    return complain("--%s %s: expected a size " SIZE_EXAMPLES, descriptions[id].name, value);
}

static int read_percent(const char *value, double *percent)
{
    char *end;

    *percent = g_ascii_strtod(value, &end);
    end += strspn(end, " ");
    if (end > value && isfinite(*percent) && *percent >= 0 && (!*end || strcmp(end, "%") == 0))
        return GO_ON;
    return complain("--tolerance %s: expected a percentage such as 10", value);
}

static int read_whole_number(enum option_id id, const char *value, uint64_t most, uint64_t *number)
{
    return g_ascii_string_to_unsigned(value, 10, 1, most, number, NULL)
               ? GO_ON
               : complain("--%s %s: expected a number", descriptions[id].name, value);
}

static int after_reading(char *error)
{
    int status = error ? complain("%s", error) : GO_ON;

    g_free(error);
    return status;
}

static int take_gate_option(struct options *options, enum option_id id, const char *value)
{
    struct gate_options *gate = &options->gate;

    switch (id) {
    case OPTION_SUPPRESSIONS:
        gate->rules = gate->rules ?: suppressions_new();
        return after_reading(suppressions_read(gate->rules, value, NULL));
    case OPTION_BASELINE:
        gate->baseline = gate->baseline ?: baseline_new();
        return after_reading(baseline_read(gate->baseline, value, NULL));
    case OPTION_TOLERANCE:
        return read_percent(value, &gate->tolerance_percent);
    case OPTION_MAX_BYTES:
        return read_size(id, value, &gate->max_bytes);
    case OPTION_THREAD_BUDGET:
        return read_size(id, value, &options->analysis.thread_budget);
    case OPTION_FAIL_ON:
        return read_kinds(value, &gate->failing_kinds);
    default:
        options->write_baseline = id == OPTION_WRITE_BASELINE ? value : options->write_baseline;
        options->generate_suppressions |= id == OPTION_GEN_SUPPRESSIONS;
        options->no_source |= id == OPTION_NO_SOURCE;
        options->only_validate |= id == OPTION_VALIDATE;
        gate->allow_incomplete |= id == OPTION_ALLOW_INCOMPLETE;
        gate->allow_empty |= id == OPTION_ALLOW_EMPTY;
        return GO_ON;
    }
}

static __attribute__((nonnull(1))) int take_option(struct options *options, enum option_id id,
                                                   const char *value)
{
    struct selection *selection = &options->analysis.selection;
    const char **const texts[OPTION_COUNT] = {
        [OPTION_FORMAT] = &options->format,   [OPTION_OUTPUT] = &options->output,
        [OPTION_MEASURE] = &options->measure, [OPTION_SYSROOT] = &options->analysis.sysroot,
        [OPTION_DEVICE] = &selection->device, [OPTION_FROM] = &selection->from,
        [OPTION_TO] = &selection->to,         [OPTION_AT] = &selection->at};
    uint64_t pid = 0;

    if (id == OPTION_SYSROOT && !g_file_test(value, G_FILE_TEST_IS_DIR))
        return complain("--sysroot %s: no such folder", value);
    if (texts[id]) {
        *texts[id] = value;
        return GO_ON;
    }
    if (id == OPTION_CAPACITY)
        return read_size(id, value, &options->analysis.capacity);
    if (id == OPTION_RUN)
        return read_whole_number(id, value, UINT64_MAX, &options->run);
    if (id != OPTION_PID)
        return take_gate_option(options, id, value);
    int status = read_whole_number(id, value, UINT32_MAX, &pid);
    selection->pid = (uint32_t)pid;
    return status;
}

static int complain_of_option(int code, const char *argument)
{
    struct hint hint = {.typed = argument + strspn(argument, "-")};

    if (code == ':')
        return complain("%s needs a value", argument);
    if (optopt >= FIRST_CODE)
        return complain("--%s takes no value", descriptions[optopt - FIRST_CODE].name);
    if (optopt)
        return complain("unknown option \"-%c\"; long options begin with --", optopt);
    for (unsigned id = 0; id < OPTION_COUNT; id++)
        hint_consider(&hint, descriptions[id].name);
    return complain_of_unknown("option", "--", &hint, "see --help");
}

static int choose_format(struct options *options)
{
    g_auto(GStrv) formats = g_strsplit(options->command->formats, "|", -1);

    for (char **format = formats; *format; format++) {
        if (!options->format || g_ascii_strcasecmp(options->format, *format) == 0) {
            options->format = g_intern_string(*format);
            return GO_ON;
        }
    }
    return complain("%s has no format \"%s\"; it has %s", options->command->name, options->format,
                    options->command->formats);
}

static int choose_command(struct options *options, const struct command *commands, const char *name)
{
    struct hint hint = {.typed = name};

    for (const struct command *command = commands; command->name; command++) {
        options->command = strcmp(command->name, name) == 0 ? command : options->command;
        hint_consider(&hint, command->name);
    }
    if (!options->command && !hint.best && g_file_test(name, G_FILE_TEST_EXISTS))
        return complain("a command comes first, as in: gputrace-report check %s", name);
    return options->command ? GO_ON : complain_of_unknown("command", "", &hint, "see --help");
}

static int finish_parsing(struct options *options, const struct command *commands, char **operands,
                          uint32_t given)
{
    if (given >> OPTION_VERSION & 1) {
        printf("gputrace-report " GPUTRACE_VERSION " (trace format %d)\n", TRACE_VERSION);
        return STATUS_CLEAN;
    }
    if (*operands && strcmp(*operands, "help") == 0) {
        given |= 1 << OPTION_HELP;
        operands++;
    }
    if (!*operands) {
        print_overview(given >> OPTION_HELP & 1 ? stdout : stderr, commands);
        return given >> OPTION_HELP & 1 ? STATUS_CLEAN : STATUS_ERROR;
    }
    if (choose_command(options, commands, *operands) != GO_ON)
        return STATUS_ERROR;
    if (given >> OPTION_HELP & 1) {
        print_help(options->command);
        return STATUS_CLEAN;
    }
    /* Scripts pass one set of options to several commands. Only those that would write or narrow must apply.
     */
    for (unsigned id = 0; id < OPTION_COUNT; id++)
        if ((given >> id & 1) && !(descriptions[id].group & (options->command->groups | FOR_ALL)) &&
            (descriptions[id].group != FOR_GATE || id == OPTION_GEN_SUPPRESSIONS))
            return complain("--%s does not apply to %s", descriptions[id].name, options->command->name);
    options->traces = operands + 1;
    options->gate.failing_kinds = options->gate.failing_kinds ?: default_failing_kinds();
    if (!*options->traces && !options->only_validate)
        return complain("%s needs a trace, as in: gputrace-report %s trace.bin", options->command->name,
                        options->command->name);
    return choose_format(options);
}

int options_parse(struct options *options, const struct command *commands, int argc, char **argv)
{
    struct option table[OPTION_COUNT + 1] = {0};
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    uint32_t given = 0;

    for (unsigned id = 0; id < OPTION_COUNT; id++)
        table[id] = (struct option){descriptions[id].name, descriptions[id].value != NULL, NULL,
                                    FIRST_CODE + (int)id};
    /* The leading - keeps options after TRACE working under POSIXLY_CORRECT. */
    for (int code; (code = getopt_long(argc, argv, "-:o:h", table, NULL)) != -1;) {
        if (code == 1) {
            g_ptr_array_add(operands, optarg);
            continue;
        }
        if (code == '?' || code == ':')
            return complain_of_option(code, argv[optind - 1]);
        enum option_id id = code == 'o' ? OPTION_OUTPUT : code == 'h' ? OPTION_HELP : code - FIRST_CODE;
        given |= 1U << id;
        if (take_option(options, id, optarg) != GO_ON)
            return STATUS_ERROR;
    }
    for (; optind <= argc; optind++)
        g_ptr_array_add(operands, argv[optind]);
    /* They fit where the arguments were, and so need no owner. */
    memcpy(argv + 1, operands->pdata, operands->len * sizeof *argv);
    return finish_parsing(options, commands, argv + 1, given);
}

void options_clear(struct options *options)
{
    g_clear_pointer(&options->gate.rules, g_array_unref);
    g_clear_pointer(&options->gate.baseline, g_array_unref);
}

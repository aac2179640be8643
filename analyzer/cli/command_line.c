#include "cli/command_line.h"

#include <getopt.h>

enum {
    OPERAND_CODE = 1,     /* what getopt_long() returns for an argument that is no option */
    FIRST_ROW_CODE = 256, /* what it returns for the first row, which is above every letter */
};

static bool takes(const struct command *command, const struct option_row *row)
{
    return row->group == FOR_ALL || command->takes[row->group];
}

static void print_overview(FILE *out, const struct command *commands)
{
    fputs("Usage: gputrace-report COMMAND [OPTION...] TRACE...\n\n"
          "TRACE is a trace file, a folder of them, a PyTorch snapshot, or an ArrayFire AF_TRACE=mem log.\n"
          "A snapshot or a log may be - for standard input.\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-8s %s\n", command->name, command->purpose);
    fputs("\nExit status: 0 clean, 1 a failing finding, 2 an error, 3 inconclusive.\n\nExamples:\n"
          "  gputrace run -- ./app\n  gputrace-report check trace.bin\n  gputrace-report COMMAND --help\n",
          out);
}

static bool lacks_traces_for(const struct command *command, const struct option_row *row)
{
    return row->needs_traces && command->run == run_merge;
}

static void print_help(const struct command *command)
{
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);
    g_autofree char *formats = format_names(command->formats);

    printf("Usage: gputrace-report %s [OPTION...] %s\n\n%s.\n\nFormats: %s\n\nOptions:\n", command->name,
           command->operands, command->purpose, formats);
    for (const struct option_row *row = option_rows; row->name; row++) {
        g_autofree char *spelling = g_strdup_printf("--%s %s", row->name, row->value_name ?: "");
        if (takes(command, row) && !lacks_traces_for(command, row))
            printf("  %-22s %s\n", spelling, row->meaning);
    }
    puts("\nExamples:");
    for (char **example = examples; *example; example++)
        printf("  gputrace-report %s %s\n", command->name, *example);
}

/* Takes what getopt_long() returned, and returns the option's row, or NULL for an error. */
static const struct option_row *row_for(int code)
{
    if (code >= FIRST_ROW_CODE)
        return &option_rows[code - FIRST_ROW_CODE];
    for (const struct option_row *row = option_rows; row->name; row++)
        if (row->letter == code)
            return row;
    return NULL;
}

static void complain_of_option(int code, const char *argument)
{
    if (code == ':') {
        complain("%s needs a value", argument);
    } else if (optopt >= FIRST_ROW_CODE) {
        complain("--%s takes no value", row_for(optopt)->name);
    } else if (optopt) {
        complain("unknown option \"-%c\"; long options begin with --", optopt);
    } else {
        struct hint hint = {.typed = argument + strspn(argument, "-")};
        for (const struct option_row *row = option_rows; row->name; row++)
            hint_consider(&hint, row->name);
        complain_of_unknown("option", "--", &hint, "see --help");
    }
}

static void describe_to_getopt(GArray *long_options, GString *letters)
{
    for (const struct option_row *row = option_rows; row->name; row++) {
        struct option option = {.name = row->name,
                                .has_arg = row->value_name ? required_argument : no_argument,
                                .val = FIRST_ROW_CODE + (int)(row - option_rows)};
        g_array_append_val(long_options, option);
        if (row->letter)
            g_string_append_printf(letters, "%c%s", row->letter, row->value_name ? ":" : "");
    }
}

/* Reads every option, and adds its row to `given`. The other arguments are left from argv[1] on, with NULL
 * after them. Returns false after a complaint. */
static bool read_options(struct options *options, GPtrArray *given, int argc, char **argv)
{
    g_autoptr(GArray) long_options = g_array_new(true, false, sizeof(struct option));
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    /* The - keeps options after TRACE working under POSIXLY_CORRECT, and the : leaves complaining to us. */
    g_autoptr(GString) letters = g_string_new("-:");
    int code;

    describe_to_getopt(long_options, letters);
    while ((code = getopt_long(argc, argv, letters->str, (void *)long_options->data, NULL)) != -1) {
        if (code == OPERAND_CODE) {
            g_ptr_array_add(operands, optarg);
            continue;
        }
        const struct option_row *row = row_for(code);
        if (!row) {
            complain_of_option(code, argv[optind - 1]);
            return false;
        }
        if (!row->read(row, optarg, options))
            return false;
        g_ptr_array_add(given, (gpointer)row);
    }
    for (; optind < argc; optind++)
        g_ptr_array_add(operands, argv[optind]);
    g_ptr_array_add(operands, NULL);
    memcpy(argv + 1, operands->pdata, operands->len * sizeof *argv);
    return true;
}

/* Returns NULL after a complaint. */
static const struct command *command_named(const struct command *commands, const char *name)
{
    struct hint hint = {.typed = name};

    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
        hint_consider(&hint, command->name);
    }
    if (!hint.best && g_file_test(name, G_FILE_TEST_EXISTS))
        complain("a command comes first, as in: gputrace-report check %s", name);
    else
        complain_of_unknown("command", "", &hint, "see --help");
    return NULL;
}

/* Scripts pass one set of options to several commands, so a command that judges nothing passes over those
 * that only tune the verdict. */
static bool may_be_passed_over(const struct option_row *row)
{
    return row->group == FOR_GATE && !row->replaces_report;
}

static int fit_to_command(struct options *options, const GPtrArray *given)
{
    const struct command *command = options->command;

    FOR_EACH (const struct option_row, row, given) {
        if (!takes(command, row) && !may_be_passed_over(row))
            return complain("--%s does not apply to %s", row->name, command->name);
        if (lacks_traces_for(command, row))
            return complain("--%s needs the traces; give it to each host's check", row->name);
    }
    if (!kind_choices_resolve(&options->fail_on, &options->gate.failing_kinds))
        return STATUS_ERROR;
    if (!*options->traces && !options->only_validate && command->run == run_merge)
        return complain("merge needs reports, as in: gputrace-report merge reports/*.json");
    if (!*options->traces && !options->only_validate)
        return complain("%s needs a trace, as in: gputrace-report %s trace.bin", command->name,
                        command->name);
    options->format = format_named(command->formats, options->format_name ?: command->formats->name);
    if (!options->format) {
        g_autofree char *names = format_names(command->formats);
        return complain("%s has no format \"%s\"; it has %s", command->name, options->format_name, names);
    }
    return GO_ON;
}

int command_line_read(struct options *options, const struct command *commands, int argc, char **argv)
{
    g_autoptr(GPtrArray) given = g_ptr_array_new();
    char **operands = argv + 1;

    if (!read_options(options, given, argc, argv))
        return STATUS_ERROR;
    if (options->wants_version) {
        printf("gputrace-report " GPUTRACE_VERSION " (trace format %d)\n", TRACE_VERSION);
        return STATUS_CLEAN;
    }
    if (*operands && strcmp(*operands, "help") == 0) {
        options->wants_help = true;
        operands++;
    }
    if (!*operands) {
        print_overview(options->wants_help ? stdout : stderr, commands);
        return options->wants_help ? STATUS_CLEAN : STATUS_ERROR;
    }
    options->command = command_named(commands, *operands);
    if (!options->command)
        return STATUS_ERROR;
    if (options->wants_help) {
        print_help(options->command);
        return STATUS_CLEAN;
    }
    options->traces = operands + 1;
    return fit_to_command(options, given);
}

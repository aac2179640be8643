#include "read/ranks.h"

#include <stdio.h>

enum {
    MOST_NAMED_STRETCHES = 6,
};

/* The names of a launcher's variables. */
struct launcher {
    const char *rank, *world_size, *launch;
};

/* A launcher comes before those that may have started it, since their variables are inherited. */
static const struct launcher launchers[] = {
    {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", NULL},
    {"PMI_RANK", "PMI_SIZE", NULL},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID"},
};

static const char *setting(const struct process *process, const char *name)
{
    return name ? g_hash_table_lookup(process->settings, name) : NULL;
}

static bool read_number(const struct process *process, const char *name, uint32_t *number)
{
    guint64 value;

    if (!g_ascii_string_to_unsigned(setting(process, name) ?: "", 10, 0, LARGEST_WORLD, &value, NULL))
        return false;
    *number = (uint32_t)value;
    return true;
}

static struct rank read_rank(const struct process *process, struct launcher launcher)
{
    struct rank rank = {.is_known = true};
    const char *launch = setting(process, launcher.launch);

    if (!read_number(process, launcher.rank, &rank.number))
        return (struct rank){0};
    if (read_number(process, launcher.world_size, &rank.world_size) && rank.world_size <= rank.number)
        rank.world_size = 0;
    /* "none" is what torchrun calls a launch that was given no name. */
    if (!launch || strcmp(launch, "none") == 0)
        launch = setting(process, "PMIX_NAMESPACE") ?: setting(process, "SLURM_JOB_ID");
    g_strlcpy(rank.launch, launch ?: "", sizeof rank.launch);
    rank.launch_is_unique = launch && launch == setting(process, "PMIX_NAMESPACE");
    return rank;
}

static struct rank read_slurm_rank(const struct process *process)
{
    const char *job = setting(process, "SLURM_JOB_ID"), *step = setting(process, "SLURM_STEP_ID");
    const char *size = setting(process, "SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";

    /* A batch script is called task 0 of all that were asked for, though it runs alone. */
    if (!step && g_strcmp0(setting(process, "ENVIRONMENT"), "BATCH") == 0)
        return (struct rank){0};
    struct rank rank = read_rank(process, (struct launcher){"SLURM_PROCID", size, NULL});
    if (rank.is_known && job && step) {
        snprintf(rank.launch, sizeof rank.launch, "%s.%s", job, step);
        rank.launch_is_unique = true;
    }
    return rank;
}

struct rank rank_of(const struct process *process)
{
    struct rank sizeless = {0};

    if (!process->settings)
        return sizeless;
    for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
        struct rank rank = read_rank(process, launchers[i]);
        if (rank.world_size > 1)
            return rank;
        if (!rank.world_size && !sizeless.is_known)
            sizeless = rank;
    }
    /* PMIx has no variable for the size. Slurm's serves if Slurm started this very process. */
    struct rank slurm = read_slurm_rank(process),
                pmix = read_rank(process, (struct launcher){"PMIX_RANK", NULL, "PMIX_NAMESPACE"});
    if (slurm.world_size > 1 && (!pmix.is_known || pmix.number == slurm.number))
        return slurm;
    if (sizeless.is_known)
        return sizeless;
    /* One of the launchers above has said that the process is alone. */
    if (setting(process, "OMPI_COMM_WORLD_SIZE") || (slurm.world_size == 1 && !pmix.number))
        return (struct rank){0};
    return pmix.is_known ? pmix : slurm;
}

static void assign(struct job *job, struct process *process, const char *name, const char *value)
{
    g_hash_table_insert(process->settings, (gpointer)name, (gpointer)job_string(job, value, strlen(value)));
}

void rank_assign(struct job *job, struct process *process, const struct rank *rank)
{
    char digits[16];

    if (!rank->is_known)
        return;
    process->settings = g_hash_table_new(g_str_hash, g_str_equal);
    snprintf(digits, sizeof digits, "%u", rank->number);
    assign(job, process, launchers->rank, digits);
    snprintf(digits, sizeof digits, "%u", rank->world_size);
    assign(job, process, launchers->world_size, digits);
    assign(job, process, launchers->launch, rank->launch);
}

struct short_text format_process(const struct process *process, bool is_in_brackets)
{
    struct rank rank = rank_of(process);
    struct short_text name;

    if (rank.is_known)
        snprintf(name.text, sizeof name.text, is_in_brackets ? "rank %u, pid %u" : "rank %u (pid %u)",
                 rank.number, process->pid);
    else
        snprintf(name.text, sizeof name.text, "pid %u", process->pid);
    return name;
}

static int lowest_first(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(*(const uint32_t *)left, *(const uint32_t *)right);
}

void ranks_sort(GArray *numbers)
{
    guint kept = 0;

    g_array_sort(numbers, lowest_first);
    FOR_EACH_VALUE (const uint32_t, number, numbers)
        if (!kept || g_array_index(numbers, uint32_t, kept - 1) != *number)
            g_array_index(numbers, uint32_t, kept++) = *number;
    g_array_set_size(numbers, kept);
}

void append_ranks(GString *text, const GArray *numbers)
{
    const uint32_t *all = (const uint32_t *)(void *)numbers->data;
    guint at = 0;

    g_string_append(text, numbers->len == 1 ? "rank " : "ranks ");
    for (unsigned named = 0; at < numbers->len && named < MOST_NAMED_STRETCHES; named++, at++) {
        guint first = at;
        while (at + 1 < numbers->len && all[at + 1] == all[at] + 1)
            at++;
        g_string_append_printf(text, "%s%u", first ? ", " : "", all[first]);
        if (at > first)
            g_string_append_printf(text, "-%u", all[at]);
    }
    if (at < numbers->len)
        g_string_append_printf(text, " and %s more", COUNT_TEXT(numbers->len - at, ""));
}

#include "detect/crowd.h"

#include "text/units.h"

static bool is_main(const struct thread_bytes *holder)
{
    return holder->thread->tid == holder->thread->process->pid;
}

static bool are_processes(const GArray *holders)
{
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

    FOR_EACH_VALUE (const struct thread_bytes, holder, holders)
        if (!holder->thread->stands_in && !g_hash_table_add(processes, (gpointer)holder->thread->process))
            return false;
    return g_hash_table_size(processes) > 1;
}

/* A main thread that is no worker holds what they all share. */
struct crowd crowd_of(const GArray *holders, const struct device *device, uint64_t capacity)
{
    uint64_t worker = 0, largest = 0, common = 0;

    FOR_EACH_VALUE (const struct thread_bytes, holder, holders) {
        worker = MAX(worker, is_main(holder) ? 0 : holder->bytes);
        largest = MAX(largest, holder->bytes);
    }
    FOR_EACH_VALUE (const struct thread_bytes, holder, holders)
        if (worker && is_main(holder) &&
            (holder->bytes > worker + worker / 4 || holder->bytes < worker - worker / 4))
            common += holder->bytes;
    return (struct crowd){device, capacity, worker ?: largest, common, are_processes(holders)};
}

char *crowd_describe_fitting(const struct crowd *crowd)
{
    uint64_t count = crowd_fitting(crowd);

    return g_strdup_printf("%s %s", COUNT_TEXT(count, crowd->are_processes ? "such process" : "such thread"),
                           count == 1 ? "fits" : "fit");
}

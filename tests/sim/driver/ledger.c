/* ledger.c: the driver's own account of its memory, against which the tracer's figures are checked. */
#include "sim.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct totals {
    uint64_t allocations, allocated_bytes, frees, failures, peak_bytes;
    uint64_t live_count, live_bytes, reclaimed_count, reclaimed_bytes;
    struct {
        uint64_t live_bytes, peak_bytes;
    } devices[MOST_DEVICES];
} totals;

static struct call_counter *counters;
/* Tells a forked child's blocks from those it inherited. */
static unsigned fork_depth;

void ledger_note_call(struct call_counter *counter)
{
    card_let_tenant_grow();
    if (counter->count++ == 0) {
        counter->next = counters;
        counters = counter;
    }
}

CUresult ledger_note_result(CUresult result)
{
    totals.failures += result != CUDA_SUCCESS;
    return result;
}

static bool occupies_device(const struct block *block)
{
    return block->device != NO_DEVICE && !(block->kind & (BLOCKS_ON_HOST | BLOCK_MANAGED));
}

static void grow(uint64_t *live, uint64_t *peak, size_t bytes)
{
    *live += bytes;
    if (*live > *peak)
        *peak = *live;
}

CUresult ledger_charge(struct block *block)
{
    if (block->is_view)
        return CUDA_SUCCESS;
    if (occupies_device(block)) {
        if (block->bytes > device_capacity() - ledger_device_usage(block->device))
            return CUDA_ERROR_OUT_OF_MEMORY;
        grow(&totals.devices[block->device].live_bytes, &totals.devices[block->device].peak_bytes,
             block->bytes);
    }
    block->fork_depth = fork_depth;
    totals.allocations++;
    totals.allocated_bytes += block->bytes;
    totals.live_count++;
    grow(&totals.live_bytes, &totals.peak_bytes, block->bytes);
    return CUDA_SUCCESS;
}

void ledger_discharge(const struct block *block, enum block_fate fate)
{
    if (block->is_view || block->fork_depth != fork_depth)
        return;
    if (occupies_device(block))
        totals.devices[block->device].live_bytes -= block->bytes;
    totals.live_count--;
    totals.live_bytes -= block->bytes;
    if (fate == FATE_FREED) {
        totals.frees++;
    } else {
        totals.reclaimed_count++;
        totals.reclaimed_bytes += block->bytes;
    }
}

size_t ledger_device_usage(CUdevice device)
{
    const struct card *card = &cards[device];

    return totals.devices[device].live_bytes + card->driver + card->pool_idle + card->tenant;
}

void ledger_restart_in_child(void)
{
    fork_depth++;
    totals = (struct totals){0};
    for (; counters; counters = counters->next)
        counters->count = 0;
}

static FILE *open_ledger(const char *pattern)
{
    const char *placeholder = strstr(pattern, "%p");
    char path[PATH_MAX];

    if (!placeholder)
        return fopen(pattern, "we");
    snprintf(path, sizeof path, "%.*s%d%s", (int)(placeholder - pattern), pattern, getpid(), placeholder + 2);
    return fopen(path, "we");
}

#define WRITE_TOTAL(file, key) fprintf(file, "  \"" #key "\": %" PRIu64 ",\n", totals.key)

void ledger_write(void)
{
    const char *pattern = getenv("SIM_CUDA_LEDGER");

    /* A process that never called must not overwrite the ledger of a relative that did. */
    if (!pattern || !*pattern || !counters)
        return;
    FILE *file = open_ledger(pattern);
    if (!file) {
        fprintf(stderr, "simulated driver: cannot write %s: %m\n", pattern);
        return;
    }
    fputs("{\n", file);
    WRITE_TOTAL(file, allocations);
    WRITE_TOTAL(file, allocated_bytes);
    WRITE_TOTAL(file, frees);
    WRITE_TOTAL(file, failures);
    WRITE_TOTAL(file, peak_bytes);
    WRITE_TOTAL(file, live_count);
    WRITE_TOTAL(file, live_bytes);
    WRITE_TOTAL(file, reclaimed_count);
    WRITE_TOTAL(file, reclaimed_bytes);
    fputs("  \"devices\": [", file);
    for (int device = 0; device < device_count(); device++)
        fprintf(file, "%s\n    {\"ordinal\": %d, \"peak_bytes\": %" PRIu64 ", \"live_bytes\": %" PRIu64 "}",
                device ? "," : "", device, totals.devices[device].peak_bytes,
                totals.devices[device].live_bytes);
    fputs("\n  ],\n  \"cards\": [", file);
    for (int device = 0; device < device_count(); device++)
        fprintf(file, "%s\n    {\"driver_bytes\": %zu, \"pool_idle_bytes\": %zu, \"tenant_bytes\": %zu}",
                device ? "," : "", cards[device].driver, cards[device].pool_idle, cards[device].tenant);
    fputs("\n  ],\n  \"calls\": {", file);
    for (const struct call_counter *counter = counters; counter; counter = counter->next)
        fprintf(file, "\n    \"%s\": %" PRIu64 "%s", counter->name, counter->count, counter->next ? "," : "");
    fputs("\n  }\n}\n", file);
    fclose(file);
}

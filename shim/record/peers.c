#include "record/peers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gputrace/format.h"

enum {
    /* Every length in such a record then takes one byte. */
    LONGEST_RECORD = 127,
    /* The settings follow the process's own record, and are fewer than this. */
    MOST_CHUNKS = 64,
    /* The record's type, length and id. */
    LEAD_BYTES = 3,
};

static uint8_t *put_short_string(uint8_t *out, const char *text)
{
    *out = (uint8_t)strlen(text);
    return mempcpy(out + 1, text, *out);
}

/* Returns whether this process has the variable, and the trace has recorded the same value. */
static bool shares_setting(int descriptor, const char *name)
{
    const char *value = secure_getenv(name);
    struct {
        struct chunk_header header;
        uint8_t payload[LONGEST_RECORD];
    } chunk;
    uint8_t body[LONGEST_RECORD];
    off_t offset = sizeof(struct trace_header);

    if (!value || LEAD_BYTES + 2 + strlen(name) + strlen(value) > LONGEST_RECORD)
        return false;
    size_t size = (size_t)(put_short_string(put_short_string(body, name), value) - body);
    for (unsigned count = 0; count < MOST_CHUNKS; count++) {
        if (pread(descriptor, &chunk, sizeof chunk, offset) <
                (ssize_t)(sizeof chunk.header + LEAD_BYTES + size) ||
            chunk.header.type != CHUNK_RECORDS)
            return false;
        if (chunk.header.stored_size == LEAD_BYTES + size && chunk.payload[0] == RECORD_SETTING &&
            memcmp(chunk.payload + LEAD_BYTES, body, size) == 0)
            return true;
        offset += (off_t)(sizeof chunk.header + chunk.header.stored_size);
    }
    return false;
}

/* Only these two launchers give each launch a name that the next one does not have. */
bool is_trace_of_peer(int descriptor)
{
    if (secure_getenv("PMIX_NAMESPACE"))
        return shares_setting(descriptor, "PMIX_NAMESPACE") && !shares_setting(descriptor, "PMIX_RANK");
    return shares_setting(descriptor, "SLURM_JOB_ID") && shares_setting(descriptor, "SLURM_STEP_ID") &&
           !shares_setting(descriptor, "SLURM_PROCID");
}

#include "record/intake.h"

#include <errno.h>

int64_t intake_feed(struct intake *intake, int64_t effort)
{
    struct event *next = intake->batch.events + intake->batch.count - intake->remaining;
    int64_t left = effort;

    intake->remaining -= ledger_take(intake->ledger, next, intake->remaining, &left);
    return effort - left;
}

static void define(struct ledger *ledger, const struct record *record)
{
    struct bytes body = record->body;

    if (record->type == RECORD_THREAD && record->id) {
        ledger_define_thread(ledger, (uint32_t)record->id);
    } else if (record->type == RECORD_KIND) {
        enum {
            NAMES_OF_A_KIND = 4
        };
        for (unsigned name = 0; name < NAMES_OF_A_KIND; name++)
            next_string(&body);
        unsigned parent = (unsigned)next_number(&body);
        ledger_define_kind(ledger, (unsigned)record->id, parent, next_number(&body));
    } else if (record->type == RECORD_HEAP) {
        struct bytes name = next_string(&body);
        ledger_define_pool(ledger, (unsigned)record->id, XXH3_64bits(name.at, (size_t)(name.end - name.at)),
                           (unsigned)next_number(&body));
    }
}

int intake_take_chunk(struct intake *intake, struct rereader *reader)
{
    uint64_t end = intake->offset + chunk_size(&reader->chunk);

    if (reader->chunk.type != CHUNK_RECORDS) {
        if (!reread_events(reader, &intake->batch))
            return -EBADMSG;
        intake_accept_batch(intake, end);
        return 0;
    }
    struct bytes records = reread_payload(reader);
    while (records.at < records.end && !records.failed) {
        struct record record = next_record(&records);
        define(intake->ledger, &record);
    }
    intake->offset = end;
    return records.failed ? -EBADMSG : 0;
}

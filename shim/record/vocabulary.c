#include "record/vocabulary.h"

#include "record/definitions.h"
#include "record/side_stack.h"

struct request {
    struct recorder *recorder;
    struct kind *kind;
    struct call_name *call;
};

static bool is_known(const struct trace_id *known, const struct recorder *recorder)
{
    return __atomic_load_n(&known->recorder, __ATOMIC_ACQUIRE) == recorder;
}

/* Threads that do this at once store the same id, since equal definitions get equal ids. */
static void remember(struct trace_id *known, struct recorder *recorder, uint32_t id)
{
    __atomic_store_n(&known->id, (uint16_t)id, __ATOMIC_RELAXED);
    __atomic_store_n(&known->recorder, recorder, __ATOMIC_RELEASE);
}

static uint32_t describe_kind(struct recorder *recorder, struct kind *kind)
{
    uint32_t id = 0;

    if (is_known(&kind->known, recorder))
        return kind->known.id;
    if (kind->name) {
        id = define_kind(recorder, kind, kind->parent ? describe_kind(recorder, kind->parent) : 0);
        if (!id || id > UINT8_MAX) {
            define_notice(recorder, true,
                          "a kind of handle could not be described, so its events are not judged");
            id = 0;
        }
    }
    remember(&kind->known, recorder, id);
    return id;
}

static void describe_both(void *argument)
{
    const struct request *request = argument;
    struct recorder *recorder = request->recorder;
    struct call_name *call = request->call;

    describe_kind(recorder, request->kind);
    if (is_known(&call->known, recorder))
        return;
    const char *view_noun = request->kind->view_noun ? request->kind->view_noun(call->name) : "";
    remember(&call->known, recorder, define_call(recorder, call->name, view_noun));
}

void vocabulary_describe(struct recorder *recorder, struct kind *kind, struct call_name *call)
{
    run_on_side_stack(describe_both, &(struct request){recorder, kind, call});
}

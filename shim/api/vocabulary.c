#include "api/vocabulary.h"

#include "record/aside.h"

#define DESCRIBE_KIND(name, api, noun, free_function, parent, traits)                                        \
    [KIND_##name] = {#name, api, noun, free_function, KIND_##parent, traits},
const struct kind_description resource_kinds[KIND_COUNT] = {RESOURCE_KINDS(DESCRIBE_KIND)};

struct recorder *kind_described_in[KIND_COUNT];
struct recorder *call_described_in[CALL_COUNT];

struct request {
    struct recorder *recorder;
    unsigned kind, call;
};

/* What a view made by this call is called, where the noun of its kind says too little. */
static const char *view_noun(unsigned call)
{
    if (call == CALL_clCreateSubBuffer)
        return "sub-buffer";
    return call == CALL_clCreateImage || call == CALL_clCreateImageWithProperties ? "image" : "";
}

static void describe_kind(struct recorder *recorder, unsigned kind)
{
    if (kind_described_in[kind] == recorder)
        return;
    if (kind != KIND_NONE) {
        describe_kind(recorder, resource_kinds[kind].parent);
        define_kind(recorder, kind, &resource_kinds[kind]);
    }
    __atomic_store_n(&kind_described_in[kind], recorder, __ATOMIC_RELEASE);
}

static void describe_aside(void *argument)
{
    const struct request *request = argument;
    struct recorder *recorder = request->recorder;

    pthread_mutex_lock(&recorder->tables_lock);
    describe_kind(recorder, request->kind);
    if (call_described_in[request->call] != recorder)
        define_call(recorder, request->call, call_name(request->call), view_noun(request->call));
    __atomic_store_n(&call_described_in[request->call], recorder, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&recorder->tables_lock);
}

void vocabulary_describe(struct recorder *recorder, unsigned kind, unsigned call)
{
    run_aside(describe_aside, &(struct request){recorder, kind, call});
}

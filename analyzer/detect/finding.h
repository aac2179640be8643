/* What a detector yields. Renderers and the gate know these, and only the names of the detectors. */
#ifndef ANALYZER_FINDING_H
#define ANALYZER_FINDING_H

#include "detect/detectors.h"
#include "gputrace/hashing.h"
#include "model/ranges.h"
#include "symbols/symbols.h"

/* Each row has a constant, a name, a detector, whether the kind fails by default, and its meaning. The worst
 * come first. A kind added after the first release must not fail by default. */
// clang-format off
#define FINDING_KINDS(X) \
    X(GROWING,       "growing",       leaks,   true,  "A site keeps adding blocks that are never freed") \
    X(GC_LOOP,       "gc-loop",       thrash,  true,  "An allocator frees its cache and buys the same again") \
    X(FLUSH_RETRY,   "flush-retry",   thrash,  true,  "Out of memory, free, retry: again and again") \
    X(OVER_CAPACITY, "over-capacity", oversub, true,  "More was asked of a device than it has") \
    X(FATAL,         "fatal",         oom,     true,  "A thread ran out of memory and never recovered") \
    X(DOUBLE_FREE,   "double-free",   misuse,  true,  "A block was freed twice") \
    X(WRONG_FREE,    "wrong-free",    misuse,  true,  "A block was given to the wrong free function") \
    X(UNKNOWN_FREE,  "unknown-free",  misuse,  true,  "Something that was never allocated was freed") \
    X(UNFREED,       "unfreed",       leaks,   true,  "Blocks were still live when the process exited") \
    X(RECLAIMED,     "reclaimed",     leaks,   true,  "Blocks were freed only by the end of their context") \
    X(OBJECTS,       "objects",       leaks,   true,  "Events, queues or other objects pile up") \
    X(THREAD_BUDGET, "thread-budget", oversub, true,  "A thread held more than its budget") \
    X(FRAGMENTED,    "fragmented",    oom,     false, "A pool held far more than it used, and could not give it back") \
    X(SUDDEN_END,    "sudden-end",    oom,     false, "A process died, or still runs, with no fatal failure") \
    X(RECOVERED,     "recovered",     oom,     false, "A thread ran out of memory and went on") \
    X(ACCUMULATING,  "accumulating",  leaks,   false, "Blocks grew through the run and were freed at its end") \
    X(UNACCOUNTED,   "unaccounted",   leaks,   false, "The device's use grew by far more than the trace explains") \
    X(DEFERRED,      "deferred",      oversub, false, "Released buffers piled up behind queued commands") \
    X(PAGING,        "paging",        oversub, false, "Managed memory took a device's demand past its size") \
    X(REFUSED,       "refused",       misuse,  false, "A request failed for a reason other than memory") \
    X(SAWTOOTH,      "sawtooth",      thrash,  false, "Frees come late and in bursts") \
    X(LATENT,        "latent",        oversub, false, "The threads fitted only because their peaks did not meet") \
    X(IMBALANCE,     "imbalance",     oversub, false, "Work or streams are spread unevenly over the devices") \
    X(OUTLIER,       "outlier",       oversub, false, "One rank holds far more than the others") \
    X(HELD,          "held",          leaks,   false, "Blocks were live when the trace ends") \
    X(CACHED,        "cached",        leaks,   false, "Blocks belong to a pool or a library's set-up") \
    X(CHURN,         "churn",         thrash,  false, "Allocate and free in a hot loop")
// clang-format on

#define FINDING_CONSTANT(name, ...) FINDING_##name,
enum finding_kind {
    FINDING_KINDS(FINDING_CONSTANT) FINDING_KIND_COUNT
};

extern const struct kind_description {
    const char *name;
    const struct detector *detector;
    bool fails_by_default;
    const char *meaning;
} finding_kinds[FINDING_KIND_COUNT];

/* Returns the kind that has this name in any letter case, or FINDING_KIND_COUNT. */
enum finding_kind finding_kind_named(const char *name);

struct kind_set {
    bool has[FINDING_KIND_COUNT];
};

struct thread_bytes {
    const struct thread *thread;
    uint64_t bytes;
    bool ended; /* while its blocks lived on */
};

/* Sorts struct thread_bytes. */
int most_bytes_first(gconstpointer left, gconstpointer right);

struct related {
    const char *role;
    const char *caption; /* for people: "freed at" */
    uint64_t bytes;
    uint32_t stack;
    const char *idle_in; /* for a holder, the pool that keeps these bytes idle; else NULL */
    const char *pool;    /* for a holder, the pool that its blocks come from; else NULL */
};

/* What one stack has of a finding that gathers several. */
struct part {
    uint32_t stack;
    uint64_t bytes, count;
};

/* What was made in one range, or for a failure what was asked for there. */
struct range_part {
    const struct range *range; /* NULL for outside any */
    uint64_t bytes, count;
};

/* A further JSON key: a number, a text, or with `unknown` null. */
struct detail {
    const char *key;
    uint64_t number;
    const char *text;
    bool unknown;
};

enum {
    CURVE_POINTS = 24,
};

struct finding {
    enum finding_kind kind;
    uint64_t bytes, count;
    uint32_t stack;
    const char *call;
    GString *message;
    GPtrArray *advice;  /* sentences */
    GPtrArray *devices; /* struct device */
    GArray *threads;    /* struct thread_bytes, largest first */
    GArray *related, *details;
    GArray *parts;                /* struct part; empty unless the blocks came by several stacks */
    GArray *ranges;               /* struct range_part, largest first; empty if none of it lies in a range */
    bool leads;                   /* it goes before all others, since it tells why the program stopped */
    bool is_culprit;              /* it is to blame for such a failure, and goes before even that */
    bool explains_first;          /* its first sentence of advice is the cause, and goes before its stacks */
    uint64_t curve[CURVE_POINTS]; /* for growth, the bytes that had piled up at even times */
    bool adds_to_cause;           /* its later sentences are told even under its cause */
    bool hides_stack;       /* its stack is only that of whoever came first, and people need not see it */
    bool has_holders_stack; /* no call failed, so the largest holder stands in */
    bool may_be_leak;       /* it is told as bounded, but a leak would have left the same trace */
    bool lacks_history;     /* that might have proved it a leak, since its line began before the trace did */
    bool shows_shares;      /* the threads' bytes are the point of it */
    uint64_t from, to;      /* when it happened, if it has a time */
    const char *doubt;      /* why it cannot fail the gate, whatever its kind */
    uint32_t cause_stack;   /* the site to blame, if another finding may tell of it */
    const struct finding *cause;

    /* Set by the gate. */
    char *fingerprint, *functions;
    bool fails, suppressed, in_baseline, known_before;
    uint64_t baseline_bytes, baseline_count;
    bool is_unchanged_note;                          /* in `diff`, the old run has it too */
    uint64_t unsuppressed_bytes, unsuppressed_count; /* a rule may match only some of its stacks */
    uint64_t unexcused_bytes;                        /* the same, without what the baseline accepts */
};

/* Returns an empty finding. `call` names the API's function, or is NULL. */
struct finding *finding_new(enum finding_kind kind, uint32_t stack, const char *call);
/* Frees the finding and all that it owns. */
void finding_free(struct finding *finding);
/* Adds one sentence of advice, formatted as by printf(). */
void finding_advise(struct finding *finding, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds the device, unless it is unknown or already there. */
void finding_add_device(struct finding *finding, const struct device *device);
/* Adds `bytes` to the thread's share. `ended` says that the thread ended while they were live. */
void finding_add_thread(struct finding *finding, const struct thread *thread, uint64_t bytes, bool ended);
/* Merges what was added for the same thread. */
void finding_sort_threads(struct finding *finding);
/* Adds blocks to the part of `range`, which is NULL for those made outside any. */
void finding_add_range(struct finding *finding, const struct range *range, uint64_t bytes, uint64_t count);
/* Merges what was added for the same range. */
void finding_sort_ranges(struct finding *finding);
/* Returns the entry, or NULL if the finding has no room for another. */
struct related *finding_relate(struct finding *finding, const char *role, const char *caption, uint32_t stack,
                               uint64_t bytes);
/* Adds a key to the finding's JSON. Its texts must outlive the finding. */
void finding_detail(struct finding *finding, struct detail detail);
/* Appends " on cuda:0, cuda:1" to the message. */
void finding_name_devices(struct finding *finding);

/* Returns the detector that reports findings of this kind. */
static inline const struct detector *finding_detector(const struct finding *finding)
{
    return finding_kinds[finding->kind].detector;
}

/* Whether it tells of something that piles up and takes memory, so that it can be to blame for a failure. */
static inline bool finding_is_leak(const struct finding *finding)
{
    return finding->kind == FINDING_GROWING ||
           (finding->kind == FINDING_OBJECTS && (finding->bytes || finding->is_culprit));
}

/* Hash keys are pointers, which hold 64 bits on every supported machine. */
static inline gpointer pair_key(uint64_t high, uint32_t low)
{
    return (gpointer)(high << 32 | low);
}

/* Returns the hash of a key that pair_key() made. */
static inline guint hash_pair(gconstpointer key)
{
    return (guint)((uintptr_t)key * HASH_MULTIPLIER >> 32);
}

#define LOST_EVENTS_DOUBT "events are missing from its trace, and could explain it"

#endif

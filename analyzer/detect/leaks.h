/* What the rules of the leaks detector hand to its wording. */
#ifndef ANALYZER_LEAKS_H
#define ANALYZER_LEAKS_H

#include "detect/analysis.h"
#include "detect/gathering.h"

/* Why bounded blocks that were never freed are no fault. */
enum excuse {
    NO_EXCUSE,
    STILL_AT_WORK, /* the trace ends before the program does */
    STOPPED_BY_FAILURE,
    NO_FINALIZERS,    /* a worker process ends without running them */
    AWAITS_COLLECTOR, /* which frees the other blocks from its site, but does not run at exit */
    SLABS_OF_A_POOL,
    OWNED_BY_LIBRARY,
};

enum {
    MOST_TOLD_NAMES = 3,
    /* Slabs are worth a word if they are this many times the most that was ever in use. */
    IDLE_FACTOR = 8,
    /* A graph keeps the results of three kinds of operation. Two are enough if they are on one line or in a
     * module, unless a decorator has probably turned autograd off. */
    FEWEST_OPERATIONS_IN_ONE_CALL = 2,
    FEWEST_OPERATIONS = 3,
};

/* The facts of one finding, summed over its processes. */
struct leak {
    struct finding *finding;
    const struct path *path;     /* the one that stands for all */
    const struct growth *growth; /* NULL if it is bounded */
    enum excuse excuse;
    uint64_t allocations, frees, smallest, largest;
    uint64_t enlargements;      /* of the one block, if it grows by being replaced */
    uint64_t handles;           /* of a vendor library, if the blocks are their parts */
    uint64_t freed_by_shutdown; /* or by the clean-up before it */
    uint64_t ended_threads;
    double bytes_a_second;
    int free_error;
    bool has_sound_process;
    const char *names[MOST_TOLD_NAMES]; /* the first different ones that the program gave its blocks */
    bool has_more_names;
    const struct growth *unproven; /* what it is part of that may have been loading, or NULL */
    bool may_be_filling;           /* it has freed nothing yet, and its process was stopped */

    /* Of the leak that stands for others, which tensors.c or owners.c has found to go with it. */
    uint64_t followers, followers_bytes;
    uint64_t training_bytes; /* of those, the gradients and optimizers of kept models */
    double followers_bytes_a_second;
    bool shares_owner;               /* with its followers */
    bool holds_graph, is_graph_seen; /* a free that dropped the graph proves it */
    bool is_graph_used;              /* backward passes ran while it grew */
    bool graph_has_gradients;
    bool is_kept_in_some_rounds;  /* an input is lost with it, and freed in the other rounds */
    bool is_in_cycle_with_inputs; /* its gradients and their tensors keep each other */
    bool may_be_in_graph; /* of a leak that stands alone: nothing shows whether a graph or a list keeps it */
    bool has_outlived_shutdown; /* of a Python that freed its other tensors then */
    enum gathering gathering;
};

/* Makes `follower` an effect of `lead`, which is then told for both. */
static inline void leak_follow(struct leak *lead, struct leak *follower)
{
    follower->finding->cause = lead->finding;
    lead->followers++;
    lead->followers_bytes += follower->finding->bytes;
    lead->followers_bytes_a_second += follower->bytes_a_second;
}

/* owners.c: finds the leaks in `all` whose blocks belong to the same objects, and makes all but the largest
 * its effects. */
void leaks_link_owners(struct analysis *analysis, const GPtrArray *all);

/* tensors.c: finds the leaks in `all` that have one cause, and makes all but one of them its effects.
 * It also corrects their kinds by what the script did with the tensors. */
void leaks_link_tensors(struct analysis *analysis, const GPtrArray *all);

/* tensors_wording.c: says what to do about tensors that pile up. */
void leak_advise_on_tensors(const struct leak *leak);

/* tensors_wording.c: says what may keep tensors whose growth is not proven. Returns false if their stack
 * suggests nothing. */
bool leak_advise_on_suspect_tensors(const struct analysis *analysis, const struct leak *leak);

/* tensors_wording.c: adds the sentence `evidence`, and how to avoid graphs that no backward pass needs. */
void advise_on_unused_graphs(struct finding *finding, const char *evidence);

/* leaks_message.c: notes the name of one of the leak's blocks, which may be NULL. */
void leak_note_name(struct leak *leak, const char *name);

/* leaks_wording.c: writes the finding's message and advice. */
void leak_tell(struct analysis *analysis, const struct leak *leak);

#endif

/* The live view. watch.c follows the run, verdicts.c judges it so far, lines.c words it and screen.c shows
 * it. */
#ifndef ANALYZER_TOP_H
#define ANALYZER_TOP_H

#include "gate/verdict.h"
#include "read/stream.h"
#include "render/terminal.h"

/* Net bytes gained in one period of the run's time, and in the one before. */
struct gain {
    uint64_t period;
    int64_t current, previous;
};

struct watch {
    struct analysis *analysis;
    char *const *paths;
    const struct gate_options *gate;
    GArray *site_gains, *thread_gains; /* struct gain, by the site's index and the thread's id */
    struct stream stream;              /* not empty while there is more to read */
    GArray *findings;                  /* struct line */
    uint64_t judged_events;            /* that the model had seen when they were found */
    gint64 rests_until;
    bool is_cut; /* --at has stopped a process's events */
};

struct line {
    char *text;
    enum style style;
};

/* watch.c */

/* Begins to follow `watch->analysis`, which must not have been replayed. */
void watch_start(struct watch *watch);
/* Frees what the watch holds, its analysis included. */
void watch_finish(struct watch *watch);
/* Reads what is new, until g_get_monotonic_time() passes the deadline. False if there is more. */
bool watch_read(struct watch *watch, gint64 deadline);
unsigned watch_running(const struct watch *watch);
bool watch_has_ended(const struct watch *watch);
/* The clock while the run goes on, and its end after that. */
uint64_t watch_now(const struct watch *watch);
/* Bytes a second over the last few seconds; 0 for what shrinks. */
uint64_t growth_rate(const GArray *gains, guint index, uint64_t now);

/* verdicts.c */

/* Brings watch->findings up to date. Unless it is to be `at_once`, it first rests from the last time. */
void verdicts_update(struct watch *watch, bool at_once);

/* lines.c. The struct lines, fitted to that many rows; with 0, for a file. */
GArray *top_lines(struct watch *watch, unsigned rows, unsigned columns);

/* Returns an empty array of struct line, which frees their texts. */
GArray *new_lines(void);

/* screen.c */

enum showing {
    NOT_SHOWN, /* this terminal cannot be driven */
    SHOWN_UNTIL_QUIT,
    SHOWN_UNTIL_NEXT_RUN,
};

/* Shows the live view on the terminal, and returns why it ended. */
enum showing top_show(struct watch *watch);

#endif

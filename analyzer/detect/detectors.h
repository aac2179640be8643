/* The list of detectors, and what each of them provides. */
#ifndef ANALYZER_DETECTORS_H
#define ANALYZER_DETECTORS_H

#include <stdbool.h>

/* The row X(name) stands for `name_detector`, which that detector's own file defines. */
// clang-format off
#define DETECTORS(X) \
    X(leaks) \
    X(thrash) \
    X(oversub) \
    X(oom) \
    X(misuse)
// clang-format on

struct analysis;

struct detector {
    const char *command;   /* the command that runs this detector alone */
    const char *rule_name; /* what suppression rules and baselines call it */
    const char *purpose;   /* one line for --help */
    const char *examples;  /* arguments for --help, one example a line */
    /* Adds its observers to the model, and returns its state. May be NULL. */
    void *(*start)(struct analysis *analysis);
    /* Adds its findings on the events so far. It leaves its state as it is, since more events may follow. */
    void (*report)(struct analysis *analysis, void *state);
    /* Frees the state. May be NULL if there is none. */
    void (*free)(void *state);
    bool needs_holders; /* it asks who held the memory at each failure */
    bool needs_outcome; /* it cannot call a run clean without seeing its failed calls and its end */
};

#define DECLARE_DETECTOR(name) extern const struct detector name##_detector;
DETECTORS(DECLARE_DETECTOR)

/* Like every list of detectors, this one ends in NULL. */
extern const struct detector *const all_detectors[];

/* Returns the detector that has this rule name in any letter case, or NULL. */
const struct detector *detector_for_rule(const char *rule_name);

#endif

/* Rules in LeakSanitizer's syntax. */
#ifndef ANALYZER_SUPPRESSIONS_H
#define ANALYZER_SUPPRESSIONS_H

#include "detect/finding.h"
#include "text/patterns.h"

struct rule {
    const struct detector *detector;
    char *pattern;
    const char *path;
    unsigned line;
    bool used;
    struct pattern_index *index; /* of all the rules; the first rule holds it, from the first match on */
};

/* An array of struct rule. */
GArray *suppressions_new(void);
/* NULL, or the error. With `text`, parses that in place of the file. */
char *suppressions_read(GArray *rules, const char *path, char *text);
/* Marks every rule that matches as used. */
bool suppressions_match(GArray *rules, struct symbols *symbols, const struct finding *finding);
/* A rule that matches the finding, or NULL if its stack has no name to match. */
char *suppression_for(struct symbols *symbols, const struct finding *finding);

#endif

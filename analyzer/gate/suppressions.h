/* Rules in LeakSanitizer's syntax. */
#ifndef ANALYZER_SUPPRESSIONS_H
#define ANALYZER_SUPPRESSIONS_H

#include "gate/pieces.h"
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
/* Sets `suppressed` on each of the finding's pieces that a rule matches, and marks those rules as used. */
void suppressions_apply(GArray *rules, struct symbols *symbols, const struct finding *finding,
                        GArray *pieces);
/* A rule that matches the finding, or NULL if its stack has no name to match. */
char *suppression_for(struct symbols *symbols, const struct finding *finding);

#endif

/* Rules in LeakSanitizer's syntax. */
#ifndef ANALYZER_SUPPRESSIONS_H
#define ANALYZER_SUPPRESSIONS_H

#include "gate/pieces.h"
#include "text/patterns.h"

struct rule {
    const struct detector *detector;
    enum finding_kind kind; /* FINDING_KIND_COUNT if the rule is for all of the detector's */
    char *pattern;
    unsigned long named_line; /* the number at the end of a pattern such as train.py:12, or 0 */
    const char *path;         /* of the file of rules */
    unsigned line;
    bool used;
    struct pattern_index *index; /* of all the rules; the first rule holds it, from the first match on */
    bool some_rule_names_line;   /* this too is kept only in the first rule */
};

/* Whether the rule is for findings of this one's kind. */
static inline bool rule_concerns(const struct rule *rule, const struct finding *finding)
{
    return rule->kind == FINDING_KIND_COUNT ? rule->detector == finding_detector(finding)
                                            : rule->kind == finding->kind;
}

/* Returns the word before the rule's colon. */
static inline const char *rule_subject(const struct rule *rule)
{
    return rule->kind == FINDING_KIND_COUNT ? rule->detector->rule_name : finding_kinds[rule->kind].name;
}

/* An array of struct rule. */
GArray *suppressions_new(void);
/* NULL, or the error. With `text`, parses that in place of the file. */
char *suppressions_read(GArray *rules, const char *path, char *text);
/* Sets `suppressed` on each of the finding's pieces that a rule matches, and marks those rules as used. */
void suppressions_apply(GArray *rules, struct symbols *symbols, const struct finding *finding,
                        GArray *pieces);

#endif

/* What a finding is known by from one build to the next. */
#ifndef ANALYZER_FINGERPRINT_H
#define ANALYZER_FINGERPRINT_H

#include "detect/finding.h"

enum {
    FINGERPRINT_DIGITS = 16,
    FINGERPRINT_FRAMES = 3,
};

/* Sets finding->fingerprint and finding->functions, in place of any that it has. */
void fingerprint(struct symbols *symbols, struct finding *finding);

/* Returns, as a new string, the innermost `count` functions of the user's own, such as "lose < main". If
 * `count` is below FINGERPRINT_FRAMES, a * after them stands for any caller. */
char *fingerprint_functions(const GArray *frames, guint count);

/* Returns, as a new string, the fingerprint of these functions in a finding of this detector. */
char *fingerprint_of(const struct detector *detector, const char *functions);

#endif

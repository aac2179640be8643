/* What a finding is known by from one build to the next. */
#ifndef ANALYZER_FINGERPRINT_H
#define ANALYZER_FINGERPRINT_H

#include "detect/finding.h"

enum {
    FINGERPRINT_DIGITS = 16,
};

/* Sets finding->fingerprint and finding->functions, in place of any that it has. */
void fingerprint(struct symbols *symbols, struct finding *finding);

/* Returns, as a new string, the fingerprint that gputrace 0.1.0 gave the finding. It is today's unless the
 * stack has Rust frames. */
char *former_fingerprint(struct symbols *symbols, const struct finding *finding);

#endif

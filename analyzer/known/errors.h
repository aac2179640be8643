/* What the errors with which each API refuses a request are called, and what they mean. */
#ifndef ANALYZER_ERRORS_H
#define ANALYZER_ERRORS_H

#include <stdbool.h>

struct known_error {
    const char *name;    /* as the API's header spells it; NULL if it is not known */
    const char *meaning; /* a sentence of advice, or NULL */
    bool is_an_answer;   /* it says that something is not there, which programs find out by trying */
    bool is_made_up;     /* the call gives no reason, so the number is gputrace's own */
};

/* Returns what is known of the error `result` from the function `call` of a kind's `api`. */
struct known_error known_error(const char *api, const char *call, int result);

#endif

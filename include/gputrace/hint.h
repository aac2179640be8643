/* "Did you mean": shared by both commands. */
#ifndef GPUTRACE_HINT_H
#define GPUTRACE_HINT_H

#include <string.h>

enum {
    HINT_LONGEST_WORD = 40,
};

struct hint {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

static inline size_t edit_distance(const char *left, size_t left_length, const char *right)
{
    size_t row[HINT_LONGEST_WORD + 1];

    for (size_t i = 0; i <= left_length; i++)
        row[i] = i;
    for (; *right; right++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= left_length; i++) {
            size_t replaced = diagonal + ((left[i - 1] | 0x20) != (*right | 0x20)),
                   moved = (row[i] < row[i - 1] ? row[i] : row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = replaced < moved ? replaced : moved;
        }
    }
    return row[left_length];
}

/* A value after = is no part of the word. Of two that are as close, one that the typed word begins is the
 * likelier: "leak" means "leaks", and not "peak". */
static inline void hint_consider(struct hint *hint, const char *candidate)
{
    size_t length = strcspn(hint->typed, "=");
    size_t distance = length <= HINT_LONGEST_WORD ? edit_distance(hint->typed, length, candidate) : length;

    if (distance > 2 + length / 8)
        return;
    if (!hint->best || distance < hint->distance ||
        (distance == hint->distance && strncmp(candidate, hint->typed, length) == 0))
        *hint = (struct hint){hint->typed, candidate, distance};
}

#endif

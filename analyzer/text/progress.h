/* A bar on stderr while long work goes on. */
#ifndef ANALYZER_PROGRESS_H
#define ANALYZER_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Lets the bar appear from a second from now on. Without this call it never does. */
void progress_allow(void);
/* Whether it is time to draw the bar again. */
bool progress_is_due(void);
/* Draws the bar if it is time. `doing` is a word such as "reading". */
void progress_show(const char *doing, uint64_t done, uint64_t whole);
/* The same for work that writes to `out`, which may be the bar's own terminal. */
void progress_show_writing(FILE *out, uint64_t done, uint64_t whole);
/* Wipes the bar. Call it before anything else is written to the terminal. */
void progress_wipe(void);
/* Returns a new string with the word, the bar and the percentage. */
char *progress_text(const char *doing, uint64_t done, uint64_t whole);

#endif

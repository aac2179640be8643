/* The words that the text, Markdown, JUnit and SARIF reports share. All of it is safe for a terminal. */
#ifndef ANALYZER_PROSE_H
#define ANALYZER_PROSE_H

#include "gate/verdict.h"

/* Appends with control and direction characters shown as escapes, not obeyed. A newline in the format itself
 * is not told from one in a name, so lines are ended with end_line(). */
void say(GString *text, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Appends `words`, cut to `most` characters. */
void say_shortened(GString *text, const char *words, glong most);

/* Appends a newline. */
static inline void end_line(GString *text)
{
    g_string_append_c(text, '\n');
}

/* The lines that name the traced processes, and say how each ended. */
void say_processes(GString *text, const struct analysis *analysis);
/* `thread "name"`, with the pid if the job has several. */
void say_thread(GString *text, const struct job *job, const struct thread *thread);
/* `program (pid N)` */
void say_process_name(GString *text, const struct process *process);
/* Goes before a site's place. Either name may be NULL: the pool that its blocks come from, and the pool that
 * keeps its bytes idle. */
void say_pool_of_site(GString *text, const char *pool, const char *idle_in);
/* A table of what each process holds, from an array of struct thread_bytes; nothing if there is only one. */
void say_process_shares(GString *text, const GArray *threads);
/* prose_stack.c: a stack from the user's innermost frame outwards, in at most `most_frames` rows. */
void say_stack(GString *text, struct analysis *analysis, uint32_t stack, unsigned most_frames);
/* A row with the text of a user's Python line, as a traceback has; nothing for any other frame. */
void say_source(GString *text, struct analysis *analysis, const struct symbol *symbol, const char *indent);
/* prose_ranges.c: one sentence, with no line's end, on the ranges that a finding has; nothing if it has none.
 */
void say_ranges_of(GString *text, const struct finding *finding);
/* "kind: message", and why it does not fail if its kind would. */
void say_headline(GString *text, const struct finding *finding);
/* The lines under the headline. */
void say_body(GString *text, struct analysis *analysis, const struct finding *finding);
/* The last line: PASS, FAIL or INCONCLUSIVE, with the reason. */
void say_verdict(GString *text, const struct report *report);

/* Whether the finding fails, or tells what stopped the program. That goes before what it left behind. */
bool comes_before_notes(const struct finding *finding);

/* Whether the finding is told in a line under its cause. One that fails never hides under one that does not.
 */
bool is_told_with_cause(const struct finding *finding);

/* These two return the words that JSON has for an exit status and for a process's end. */
const char *verdict_name(enum status status);
const char *end_name(enum process_end end);
/* Against the baseline or the old run: new, grown, same or shrunk. */
const char *change_name(const struct finding *finding);

#endif

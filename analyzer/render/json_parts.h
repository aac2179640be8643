/* What the JSON outputs share. */
#ifndef ANALYZER_JSON_PARTS_H
#define ANALYZER_JSON_PARTS_H

#include <cjson/cJSON.h>
#include <stdio.h>

#include "detect/analysis.h"

/* Exact, where cJSON's own numbers are doubles. */
void json_integer(cJSON *object, const char *key, uint64_t value);
void json_integer_or_null(cJSON *object, const char *key, uint64_t value, bool known);
void json_text(cJSON *object, const char *key, const char *text_or_null);
void json_address(cJSON *object, const char *key, uint64_t value);
cJSON *json_append(cJSON *array);

/* Returns a new document with the keys that every command's has. */
cJSON *json_document(const char *command, const struct job *job);
/* Adds the process's rank to `object`, or null. */
void json_rank(cJSON *object, const struct process *process);
/* Adds `symbols`, an array of struct symbol, to `object` as its stack. */
void json_frames(cJSON *object, const GArray *symbols);
/* Adds the frames of the job's stack `stack` to `object`. */
void json_stack(cJSON *object, struct symbols *symbols, uint32_t stack);
/* Adds `threads`, an array of struct thread_bytes, to `object`. */
void json_thread_bytes(cJSON *object, const GArray *threads);
/* Frees the document. */
void json_write(FILE *out, cJSON *document, bool on_one_line);
/* Writes JSON that is already text, with every character that a terminal would obey escaped. */
void json_put(FILE *out, const char *json);

#endif

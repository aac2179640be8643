/* The one-file report: analyzer/page/, with the run's data as JSON. */
#ifndef ANALYZER_HTML_H
#define ANALYZER_HTML_H

#include "gate/verdict.h"
#include "render/json_parts.h"

/* html.c */
void render_html(FILE *out, const struct report *report, bool with_source);

/* html_data.c */
cJSON *page_data(const struct report *report, bool with_source);

/* html_stacks.c. Stacks share their outer frames as a tree, and the page knows each by its innermost node. */

struct stack_tree;

/* Fills "frames" and "nodes" of the document as stacks are added. */
struct stack_tree *stack_tree_new(cJSON *document, struct symbols *symbols);
void stack_tree_free(struct stack_tree *tree);
/* Node 0 is the empty stack, and is also given once the tree has grown to `most_bytes` of JSON. */
uint32_t stack_tree_add(struct stack_tree *tree, uint32_t stack, size_t most_bytes);
/* Returns the id by which the page knows the frame. */
uint32_t stack_tree_frame(struct stack_tree *tree, const struct symbol *symbol);
/* A name from a trace: not endless, and with no character that would turn the text around it. */
cJSON *page_text(const char *text, glong most_characters);

/* html_pools.c. Adds the pools with their histories, whose stacks may grow the tree to `tree_bytes`. */
void page_add_pools(cJSON *document, struct analysis *analysis, struct stack_tree *tree, size_t tree_bytes);

/* html_roles.c. Adds the peak of each device that has tensors, split by role. */
void page_add_roles(cJSON *document, struct analysis *analysis);

/* html_ranges.c. Adds the runs of the ranges and their table. If there are any, it replays the job. */
void page_add_ranges(cJSON *document, struct analysis *analysis);

/* html_source.c. The lines around a frame's own, or NULL. */
cJSON *source_excerpt(const struct analysis *analysis, const struct symbol *symbol);

#endif

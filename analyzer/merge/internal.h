/* What the files of this folder share. */
#ifndef ANALYZER_MERGE_INTERNAL_H
#define ANALYZER_MERGE_INTERNAL_H

#include <cjson/cJSON.h>

#include "merge/merge.h"

struct merge {
    const struct merge_options *options;
    struct report *report;
    struct analysis *analysis;
    char *error;
    GHashTable *files;     /* those that were read, by device and inode */
    GHashTable *processes; /* by host, pid and start */
    GHashTable *stacks;    /* their ids, by a digest of their frames */
    GArray *holdings;      /* struct holding */
    struct coverage *coverage;
    struct joined_findings *findings;
    struct remarks *obstacles, *warnings;
};

/* One host's report, while it is added. */
struct host_report {
    const char *path;
    const cJSON *document;
    unsigned number;      /* from 1 */
    GPtrArray *processes; /* never empty */
    GHashTable *by_pid;   /* by pid and rank */
};

/* fields.c. A key that is missing or of another type reads as NULL, 0 or false. */

/* Declares `item` and loops over an array or an object, which may be NULL. */
#define FOR_EACH_ITEM(item, parent) for (const cJSON *item = first_item(parent); item; item = item->next)

/* Returns the first item of an array or an object, or NULL. */
static inline const cJSON *first_item(const cJSON *parent)
{
    return parent ? parent->child : NULL;
}

/* Returns the value at `key`, of any type. */
static inline const cJSON *field(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* Returns the array at `key`. */
const cJSON *list_field(const cJSON *object, const char *key);
/* Returns a text that lives as long as the document. */
const char *text_field(const cJSON *object, const char *key);
/* Returns a copy that lives as long as the job. */
const char *kept_field(struct merge *merge, const cJSON *object, const char *key);
/* Returns whether `value` is a number that a count or a size can be. */
bool is_amount(const cJSON *value);
/* Returns such a number. */
uint64_t amount_field(const cJSON *object, const char *key);
/* Returns whether the value is `true`. */
bool flag_field(const cJSON *object, const char *key);
/* Returns the id of the stack that `object` has under "stack". */
uint32_t stack_field(struct merge *merge, const cJSON *object);
/* Returns why the document cannot be merged, as a new string, or NULL. */
char *document_fault(const cJSON *document);

/* files.c: adds every report in the file or folder at `path`. */
void merge_read(struct merge *merge, const char *path);

/* merge.c */

/* Adds one parsed document from the file at `path`. */
void merge_add(struct merge *merge, const char *path, const cJSON *document);
/* Tells of something that was not seen, formatted as by printf(). It makes the verdict inconclusive, unless
 * --allow-incomplete was given. */
void merge_obstruct(struct merge *merge, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* processes.c */

/* Fills in the report's processes, and adds those that no earlier report had to the job. Returns how many of
 * them an earlier report had. */
unsigned processes_add(struct merge *merge, struct host_report *host);
/* Returns the process of the report that an entry of a finding's "threads" belongs to. */
struct process *process_of_thread(struct merge *merge, struct host_report *host, const cJSON *thread);
/* Puts the job's processes in the order of their ranks, and numbers them anew. */
void processes_sort(struct job *job);

/* coverage.c: which ranks of which launches have been reported. */

struct coverage *coverage_new(void);
void coverage_free(struct coverage *coverage);
/* Notes that the report has this process, which no earlier one had. */
void coverage_add(struct merge *merge, const struct host_report *host, const struct process *process);
/* Tells of ranks that are missing, and of reports that come from different runs. */
void coverage_judge(struct merge *merge);

/* findings.c */

struct joined_findings *joined_findings_new(void);
void joined_findings_free(struct joined_findings *joined);
/* Joins the report's findings to those of the same sites in earlier reports. */
void findings_add(struct merge *merge, struct host_report *host);
/* Words the joined findings, once every report is added and the processes are sorted. */
void findings_finish(struct merge *merge);

/* account.c: takes the message, the advice, the stacks and the further keys of `finding` from `object`, in
 * place of any that it had. */
void take_account(struct merge *merge, struct finding *finding, const cJSON *object);

/* remarks.c: the hosts' warnings or obstacles. A thousand hosts may all say the same. */

struct remarks *remarks_new(void);
void remarks_free(struct remarks *remarks);
/* Notes that the report at `path` says `text`. Both must outlive the remarks, and equal texts must be one
 * pointer. */
void remarks_add(struct remarks *remarks, const char *path, const char *text);
/* Returns a few lines that sum the remarks up, as new strings. `noun` is what to call one. */
GPtrArray *remarks_sum_up(const struct remarks *remarks, const char *noun);

#endif

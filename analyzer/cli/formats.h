/* The formats that the commands write. In each table the first row is the default, and the last has no name.
 */
#ifndef ANALYZER_FORMATS_H
#define ANALYZER_FORMATS_H

#include <stdio.h>

#include "gate/verdict.h"
#include "model/usage.h"

/* A row sets the one writer that fits it. A command with a single format needs none. */
struct format {
    const char *name;
    void (*write_report)(FILE *out, const struct report *report);
    void (*write_run)(FILE *out, struct analysis *analysis);
    void (*write_measured)(FILE *out, struct analysis *analysis, enum measure measure); /* takes --measure */
    /* For a format that must watch the replay, this is called before it. Only an export gets `out`. */
    void (*begin)(FILE *out, struct analysis *analysis);
    const char *binary_noun; /* what to call it, if it is not fit for a terminal */
    bool is_for_people;
};

extern const struct format report_formats[], summary_formats[], peak_formats[], ranges_formats[],
    dump_formats[], export_formats[];

/* Returns the row of `formats` that has this name in any letter case, or NULL. */
const struct format *format_named(const struct format *formats, const char *name);

/* Returns the names in `formats` as a new string, with | between them. */
char *format_names(const struct format *formats);

#endif

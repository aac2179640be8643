/* The code that the target has mapped. Its files are opened when first seen, so they can still be read after
 * the target has gone, and are the ones that it uses even if they have since been replaced. */
#ifndef ATTACH_TARGET_H
#define ATTACH_TARGET_H

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct module {
    char *path; /* as the target knows it */
    int file;   /* negative if it could not be opened, and then `elf` is NULL */
    Elf *elf;
    bool is_program;
    bool is_elsewhere; /* our own file system has another file at `path`, or none */
    bool examined;     /* for functions to probe */
    bool examined_for_python;
    uint32_t id; /* in the trace; 0 until a stack runs through it */
    struct Dwarf_CFI_s *frame_tables;
    GHashTable *steps; /* see unwind.c */
};

struct mapping {
    uint64_t start, end, bias;
    struct module *module;
};

struct target {
    pid_t pid;
    int folder;  /* in /proc; tied to this process even if its pid is given out again */
    int watcher; /* readable once the process has ended */
    int memory;
    GArray *mappings;
    GHashTable *modules;
    uint64_t surveyed_at;
};

/* Fills in `target` for process `pid`. Returns false after one line on stderr if it cannot. */
bool target_open(struct target *target, pid_t pid);

/* Reads the mappings again, and keeps the old ones if the process has gone. Returns 0, or a negative errno.
 */
int target_survey(struct target *target);

/* Returns the mapping of code that holds `address`, or NULL. */
const struct mapping *target_mapping_at(struct target *target, uint64_t address);

/* Returns the symbol that the module defines and exports as `name`, or one whose value is 0. */
GElf_Sym module_export(const struct module *module, const char *name);

/* Returns the number after `field` (such as "Tgid:") in the process's status, or -1. */
long target_status(const struct target *target, const char *field);

#endif

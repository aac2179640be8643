/* A code object's table of lines, read without Python's help. PyCode_Addr2Line() would not serve: a
 * free-threaded build may lock the code object in it, and attach has only a copy of the table. */
#ifndef SHIM_PYTHON_LINES_H
#define SHIM_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

enum {
    ENTRY_BEGINS = 0x80, /* from 3.11, only the first byte of an entry has this bit */
};

struct line_table {
    unsigned minor; /* the version of Python 3 that made it */
    int first_line;
    const uint8_t *bytes;
    size_t size;
};

/* Returns the line of the instruction that lies `instruction` bytes into the code. Returns 0 if it has no
 * line, or if the table ends before it. */
unsigned python_line_of(struct line_table table, int instruction);

#endif

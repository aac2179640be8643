/* The shim's lines on stderr. Call these on the side stack. */
#ifndef SHIM_MESSAGE_H
#define SHIM_MESSAGE_H

/* Notes which file stderr is, since a program may later close it and give its number to a data file. */
void message_remember_stderr(void);

/* Prints one line, formatted as by printf, unless stderr is blocked or has become another file. */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns the text for an error number. Unlike strerror it never translates, so it takes no lock and no
 * memory. */
const char *error_text(int error);

#endif

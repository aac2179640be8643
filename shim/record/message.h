/* The shim's lines on stderr. Call these aside. */
#ifndef SHIM_MESSAGE_H
#define SHIM_MESSAGE_H

/* Notes which file stderr is, since a program may later close it and give its number to a data file. */
void message_remember_stderr(void);

void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Like strerror, but never translated, so it takes no lock and no memory. */
const char *error_text(int error);

#endif

/* Opening what users and traces name. */
#ifndef ANALYZER_FILES_H
#define ANALYZER_FILES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* -1 with errno set. Anything but a regular file gives EINVAL unopened: a FIFO blocks, and a device may act.
 */
int open_regular_file(const char *path);

/* Whether all `size` bytes at `offset` could be read. */
bool read_exactly(int descriptor, void *into, size_t size, uint64_t offset);
/* Whether the file has the text `magic`, of at most 16 bytes, at `offset`. */
bool begins_with(int descriptor, uint64_t offset, const char *magic);

/* Appends to `bytes` until they have `length`, or the file ends. Returns false, with errno set, if a read
 * fails. */
bool read_until(int descriptor, GString *bytes, size_t length);
/* Appends the rest of the file. Returns false with errno set, to EFBIG if that makes more than `limit` bytes.
 */
bool read_rest(int descriptor, GString *bytes, size_t limit);

/* The rest of a text file as valid UTF-8 with \n line ends, however it was saved: with a byte-order mark, in
 * UTF-16, with CRLF or CR. NULL with errno set; EFBIG past `limit` bytes. */
char *read_text(int descriptor, size_t limit);
char *text_from_bytes(const char *bytes, size_t size);

#endif

#include "read/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

int open_regular_file(const char *path)
{
    struct stat status;

    if (stat(path, &status))
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return -1;
    }
    return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool read_exactly(int descriptor, void *into, size_t size, uint64_t offset)
{
    return offset <= INT64_MAX && pread(descriptor, into, size, (off_t)offset) == (ssize_t)size;
}

bool begins_with(int descriptor, uint64_t offset, const char *magic)
{
    char start[16];
    size_t size = MIN(strlen(magic), sizeof start);

    return read_exactly(descriptor, start, size, offset) && memcmp(start, magic, size) == 0;
}

/* Which byte of each pair is the high one, or -1 if the text is not UTF-16. Without a mark it is told by the
 * zeros that mostly-ASCII text has in every second byte. */
static int utf16_high_byte(const unsigned char *bytes, size_t size)
{
    size_t zeros[2] = {0}, sample = MIN(size, 512);

    if (size >= 2 && bytes[0] + bytes[1] == 0xfe + 0xff && bytes[0] != bytes[1])
        return bytes[0] == 0xff;
    for (size_t i = 0; i < sample; i++)
        zeros[i % 2] += bytes[i] == 0;
    for (int high = 0; high < 2; high++)
        if (zeros[high] > sample / 4 && zeros[!high] < sample / 16 + 1)
            return high;
    return -1;
}

static void append_utf16(GString *text, const unsigned char *bytes, size_t size, int high)
{
    for (size_t i = 0; i + 1 < size; i += 2) {
        gunichar unit = (gunichar)bytes[i + high] << 8 | bytes[i + !high];
        if (unit >> 10 == 0xd800 >> 10 && i + 3 < size && bytes[i + 2 + high] >> 2 == 0xdc >> 2) {
            i += 2;
            unit = 0x10000 + ((unit & 0x3ff) << 10) + ((bytes[i + high] & 3U) << 8 | bytes[i + !high]);
        }
        g_string_append_unichar(text, unit && g_unichar_validate(unit) ? unit : 0xfffd);
    }
}

/* Text copied from a terminal or a build log keeps these. */
static size_t colour_code_length(const char *text)
{
    size_t length = text[0] == '\x1b' && text[1] == '[' ? 2 + strspn(text + 2, "0123456789;") : 0;

    return length && (text[length] == 'm' || text[length] == 'K') ? length + 1 : 0;
}

char *text_from_bytes(const char *bytes, size_t size)
{
    static const char mark[] = "\xef\xbb\xbf", no_break_space[] = "\xc2\xa0";
    int high = utf16_high_byte((const unsigned char *)bytes, size);
    char *text;

    if (high >= 0) {
        GString *converted = g_string_sized_new(size / 2);
        append_utf16(converted, (const unsigned char *)bytes, size, high);
        text = g_string_free(converted, false);
    } else {
        text = g_utf8_make_valid(size ? bytes : "", (gssize)size);
    }
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (colour_code_length(in)) {
            in += colour_code_length(in) - 1;
        } else if (strncmp(in, mark, 3) == 0) {
            in += 2;
        } else if (strncmp(in, no_break_space, 2) == 0) {
            *out++ = ' ';
            in++;
        } else if (in[0] != '\r' || in[1] != '\n') {
            *out++ = (char)(*in == '\r' ? '\n' : *in);
        }
    }
    *out = '\0';
    return text;
}

bool read_until(int descriptor, GString *bytes, size_t length)
{
    char buffer[1 << 16];
    ssize_t size = 0;

    while (bytes->len < length &&
           (size = read(descriptor, buffer, MIN(sizeof buffer, length - bytes->len))) > 0)
        g_string_append_len(bytes, buffer, size);
    return size >= 0;
}

bool read_rest(int descriptor, GString *bytes, size_t limit)
{
    struct stat status;
    bool is_too_big = fstat(descriptor, &status) == 0 && (size_t)status.st_size > limit;

    if (!is_too_big && !read_until(descriptor, bytes, limit + 1))
        return false;
    errno = EFBIG;
    return !is_too_big && bytes->len <= limit;
}

char *read_text(int descriptor, size_t limit)
{
    g_autoptr(GString) bytes = g_string_new("");

    return read_rest(descriptor, bytes, limit) ? text_from_bytes(bytes->str, bytes->len) : NULL;
}

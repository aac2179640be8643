/* Debian's static libbpf calls fcntl64(), which came with glibc 2.28. With 64-bit offsets it is fcntl(). */
#include <fcntl.h>
#include <stdarg.h>

int fcntl64(int descriptor, int command, ...)
{
    va_list arguments;

    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return fcntl(descriptor, command, argument);
}

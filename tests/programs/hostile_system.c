/* Preloaded after the shim, this is a file system that maps nothing shared (HOSTILE=mmap), has no locks
 * (HOSTILE=locks), or interrupts and shortens writes (HOSTILE=writes); or a machine without libunwind. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool refuses(const char *what, int error)
{
    bool chosen = strcmp(getenv("HOSTILE") ?: "", what) == 0;

    errno = chosen ? error : errno;
    return chosen;
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    return (flags & MAP_SHARED) && refuses("mmap", ENODEV)
               ? MAP_FAILED
               : NEXT(mmap)(address, size, protection, flags, descriptor, offset);
}

int fcntl(int descriptor, int command, ...)
{
    va_list list;

    va_start(list, command);
    void *argument = va_arg(list, void *);
    va_end(list);
    return (command == F_OFD_SETLK || command == F_OFD_GETLK) && refuses("locks", ENOLCK)
               ? -1
               : NEXT(fcntl)(descriptor, command, argument);
}

ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset)
{
    static unsigned calls;

    if (!refuses("writes", EINTR))
        return NEXT(pwrite)(descriptor, data, size, offset);
    return calls++ % 2 ? -1 : NEXT(pwrite)(descriptor, data, (size + 1) / 2, offset);
}

void *dlopen(const char *name, int flags)
{
    return name && strstr(name, "libunwind") && refuses("libunwind", ENOENT) ? NULL
                                                                             : NEXT(dlopen)(name, flags);
}

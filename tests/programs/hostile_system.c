/* Preloaded after the shim, this is a file system that maps nothing shared (HOSTILE=mmap), has no locks
 * (HOSTILE=locks), or interrupts and shortens writes (HOSTILE=writes); or a glibc before 2.35, which
 * has no index of the loaded objects (HOSTILE=index). */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*real_find_object)(void *, void *);

/* This is looked up now, since dlsym would take the loader's lock in the middle of a GPU call. */
__attribute__((constructor)) static void loaded(void)
{
    real_find_object = dlsym(RTLD_NEXT, "_dl_find_object");
}

static bool refuses(const char *what, int error)
{
    bool chosen = strcmp(getenv("HOSTILE") ?: "", what) == 0;

    errno = chosen ? error : errno;
    return chosen;
}

void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    if ((flags & MAP_SHARED) && refuses("mmap", ENODEV))
        return MAP_FAILED;
    return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

int fcntl(int descriptor, int command, ...)
{
    va_list list;

    va_start(list, command);
    void *argument = va_arg(list, void *);
    va_end(list);
    return (command == F_OFD_SETLK || command == F_OFD_GETLK) && refuses("locks", ENOLCK)
               ? -1
               : (int)syscall(SYS_fcntl, descriptor, command, argument);
}

ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset)
{
    static unsigned calls;

    if (!refuses("writes", EINTR))
        return syscall(SYS_pwrite64, descriptor, data, size, offset);
    return calls++ % 2 ? -1 : syscall(SYS_pwrite64, descriptor, data, (size + 1) / 2, offset);
}

int find_object(void *address, void *answer) __asm__("_dl_find_object");

int find_object(void *address, void *answer)
{
    return refuses("index", errno) || !real_find_object ? -1 : real_find_object(address, answer);
}

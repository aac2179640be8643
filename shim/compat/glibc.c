/* What the shim uses of glibc after 2.17, made of older parts, so that one build loads in old containers.
 * Like all else here these are hidden: the program keeps its own. See also compat.mk. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

ssize_t getdents64(int descriptor, void *entries, size_t size)
{
    return syscall(SYS_getdents64, descriptor, entries, size);
}

/* On both architectures glibc's struct stat is the kernel's. */
int fstat(int descriptor, struct stat *status)
{
    return (int)syscall(SYS_fstat, descriptor, status);
}

int stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int lstat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

#ifdef __x86_64__
#define ERROR_TABLE_VERSION "GLIBC_2.12"
#else
#define ERROR_TABLE_VERSION "GLIBC_2.17"
#endif

extern const char *const error_texts[];
extern const int error_text_count;
__asm__(".symver error_texts, _sys_errlist@" ERROR_TABLE_VERSION);
__asm__(".symver error_text_count, _sys_nerr@" ERROR_TABLE_VERSION);

/* strerror() would take the locale's locks, and may allocate. */
const char *strerrordesc_np(int error)
{
    return error >= 0 && error < error_text_count ? error_texts[error] : NULL;
}

/* From 2.38 the headers turn these into C23 forms, which differ only in accepting "0b". */
#if __GLIBC_PREREQ(2, 38)
#define BEFORE_C23(type, name)                                                                               \
    type old_##name(const char *, char **, int) __asm__(#name);                                              \
    type __isoc23_##name(const char *text, char **end, int base)                                             \
    {                                                                                                        \
        return old_##name(text, end, base);                                                                  \
    }

BEFORE_C23(long, strtol)
BEFORE_C23(unsigned long, strtoul)
BEFORE_C23(unsigned long long, strtoull)
#endif

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/cli.h"

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

static bool find_on_path(const char *program, char path[PATH_MAX])
{
    const char *folders = getenv("PATH") ?: "/bin:/usr/bin";

    snprintf(path, PATH_MAX, "%s", program);
    while (!strchr(program, '/')) {
        int length = (int)strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", program);
        if (access(path, X_OK) == 0 || !folders[length])
            break;
        folders += length + 1;
    }
    return access(path, X_OK) == 0;
}

static const char *judge_elf(int descriptor)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    char loader[256] = "";

    if (pread(descriptor, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != OWN_MACHINE)
        return "it is built for another architecture than this gputrace";
    for (unsigned i = 0; i < header.e_phnum; i++)
        if (pread(descriptor, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP)
            return pread(descriptor, loader, sizeof loader - 1, (off_t)segment.p_offset) > 0 &&
                           strstr(loader, "musl")
                       ? "it uses musl, and the shim is built for glibc"
                       : NULL;
    return "it is linked statically, so no library can be preloaded into it";
}

const char *why_untraceable(const char *program)
{
    char path[PATH_MAX];
    struct stat status;

    if (!find_on_path(program, path) || stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    if (((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
        ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
        (getuid() && getxattr(path, "security.capability", NULL, 0) > 0))
        return "it is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    /* The loader itself has no interpreter, and does preload. */
    const char *reason = strstr(path, "/ld-linux") || strstr(path, "/ld.so") ? NULL : judge_elf(descriptor);
    close(descriptor);
    return reason;
}

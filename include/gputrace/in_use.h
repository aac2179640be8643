/* Whether a trace's process still records. It holds a lock on its trace and another on its ring; the second
 * lasts as long as the mapping, even when the program closes every descriptor. */
#ifndef GPUTRACE_IN_USE_H
#define GPUTRACE_IN_USE_H

#include <fcntl.h>
#include <stdbool.h>

/* Only asks: takes no lock. */
static inline bool file_is_locked(int descriptor)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Whether `name` is `base` plus .p<pid>, or plus .p<pid>.<number>. */
static inline bool is_sibling_name(const char *name, const char *base)
{
    for (; *base; base++, name++)
        if (*name != *base)
            return false;
    if (name[0] != '.' || name[1] != 'p' || name[2] < '0' || name[2] > '9')
        return false;
    for (name += 2; *name; name++)
        if (*name != '.' && (*name < '0' || *name > '9'))
            return false;
    return true;
}

#endif

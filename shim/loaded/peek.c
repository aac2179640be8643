#include "loaded/peek.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Returns the kernel's own result, which is a negative error number on failure. The sixth argument is 0. */
static long system_call(long number, long first, long second, long third, long fourth, long fifth)
{
#ifdef __x86_64__
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = 0;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = 0;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

/* This asks the kernel to compare a word, and then to wake and move none of those who wait on it. Unlike
 * other calls that only read, it is valid, so no seccomp filter or Valgrind objects to it. */
bool page_is_readable(uintptr_t address)
{
    long word = (long)(address & -(uintptr_t)sizeof(uint32_t));
    long result = system_call(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word);

    return result == 0 || result == -EAGAIN;
}

void copy_unchecked(void *into, uintptr_t from, size_t size)
{
    size_t done = 0;

    for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t))
        __builtin_memcpy((char *)into + done, (const char *)from + done, sizeof(uint64_t));
    for (; done < size; done++)
        ((char *)into)[done] = ((const char *)from)[done];
}

/* This leaves a moment between the test and the copy, so it is only for where the kernel will not copy. */
static bool test_and_copy(void *into, uintptr_t from, size_t size)
{
    if (from + size < from)
        return false;
    for (uintptr_t at = from; at < from + size; at = (at | (SMALLEST_PAGE - 1)) + 1)
        if (!page_is_readable(at))
            return false;
    copy_unchecked(into, from, size);
    return true;
}

bool peek(void *into, uintptr_t from, size_t size)
{
    struct iovec local = {into, size}, remote = {(void *)from, size};
    /* The process's id would name its first thread, which may have ended. */
    long thread = system_call(SYS_gettid, 0, 0, 0, 0, 0);
    long copied = system_call(SYS_process_vm_readv, thread, (long)&local, 1, (long)&remote, 1);

    if (copied >= 0 || copied == -EFAULT)
        return copied == (long)size;
    /* An emulator or a seccomp filter has refused the call. */
    return test_and_copy(into, from, size);
}

/* Optional annotations for a program traced by gputrace. There is nothing to link: without the shim each call
 * does nothing. All may be called from any thread, and the texts are copied.
 *
 *   void gputrace_mark(const char *name);
 *       Names this moment, for --from and --to.
 *   void gputrace_step(void);
 *       The program's main loop has gone round once.
 *   void gputrace_range_push(const char *name);
 *       Begins a named stretch of work on this thread. Ranges nest.
 *   void gputrace_range_pop(void);
 *       Ends the innermost range that is open on this thread.
 *   uint64_t gputrace_range_start(const char *name);
 *       Begins a range that covers all threads of the process, and returns its id. These may overlap.
 *   void gputrace_range_end(uint64_t id);
 *       Ends that range, from any thread.
 *   void gputrace_pool_alloc(const char *pool, const void *block, size_t bytes);
 *       A caching allocator has handed out `block`: a device address or a cl_mem.
 *   void gputrace_pool_free(const char *pool, const void *block);
 *       It takes `block` back. Call this before another thread can be given the block.
 */
#ifndef GPUTRACE_H
#define GPUTRACE_H

#include <stddef.h>
#include <stdint.h>

/* The address of the shim's function, or NULL. A weak reference in C would be settled as missing by the
 * linker in a program that is not position independent; one through the global offset table is left to the
 * loader. */
#if defined(__linux__) && defined(__GNUC__) && defined(__x86_64__)
#define GPUTRACE_FIND_(name, function)                                                                       \
    __asm__(".weak " #name "\n\tmov{q " #name "@GOTPCREL(%%rip), %0| %0, QWORD PTR " #name "@GOTPCREL[rip]}" \
            : "=r"(function))
#elif defined(__linux__) && defined(__GNUC__) && defined(__aarch64__)
#define GPUTRACE_FIND_(name, function)                                                                       \
    __asm__(".weak " #name "\n\tadrp %0, :got:" #name "\n\tldr %0, [%0, :got_lo12:" #name "]"                \
            : "=r"(function))
#else
#define GPUTRACE_FIND_(name, function) ((function) = NULL)
#endif

/* Inlined, so that the caller is the innermost frame of the stack; the empty asm keeps that frame from being
 * dropped in a tail call. */
#ifdef __GNUC__
#define GPUTRACE_INLINE_ static __inline__ __attribute__((always_inline, unused))
#define GPUTRACE_KEEP_FRAME_ __asm__ __volatile__("")
#else
#define GPUTRACE_INLINE_ static inline
#define GPUTRACE_KEEP_FRAME_ (void)0
#endif

/* Under the shim's own names, a body that the compiler emits would capture the reference above. */
#define gputrace_mark gputrace_mark_
#define gputrace_step gputrace_step_
#define gputrace_range_push gputrace_range_push_
#define gputrace_range_pop gputrace_range_pop_
#define gputrace_range_start gputrace_range_start_
#define gputrace_range_end gputrace_range_end_
#define gputrace_pool_alloc gputrace_pool_alloc_
#define gputrace_pool_free gputrace_pool_free_

GPUTRACE_INLINE_ void gputrace_mark(const char *name)
{
    void (*function)(const char *);

    GPUTRACE_FIND_(gputrace_mark, function);
    if (function)
        function(name);
    GPUTRACE_KEEP_FRAME_;
}

GPUTRACE_INLINE_ void gputrace_step(void)
{
    void (*function)(void);

    GPUTRACE_FIND_(gputrace_step, function);
    if (function)
        function();
    GPUTRACE_KEEP_FRAME_;
}

GPUTRACE_INLINE_ void gputrace_range_push(const char *name)
{
    void (*function)(const char *);

    GPUTRACE_FIND_(gputrace_range_push, function);
    if (function)
        function(name);
    GPUTRACE_KEEP_FRAME_;
}

GPUTRACE_INLINE_ void gputrace_range_pop(void)
{
    void (*function)(void);

    GPUTRACE_FIND_(gputrace_range_pop, function);
    if (function)
        function();
    GPUTRACE_KEEP_FRAME_;
}

GPUTRACE_INLINE_ uint64_t gputrace_range_start(const char *name)
{
    uint64_t (*function)(const char *);
    uint64_t id = 0;

    GPUTRACE_FIND_(gputrace_range_start, function);
    if (function)
        id = function(name);
    GPUTRACE_KEEP_FRAME_;
    return id;
}

GPUTRACE_INLINE_ void gputrace_range_end(uint64_t id)
{
    void (*function)(uint64_t);

    GPUTRACE_FIND_(gputrace_range_end, function);
    if (function)
        function(id);
    GPUTRACE_KEEP_FRAME_;
}

GPUTRACE_INLINE_ void gputrace_pool_alloc(const char *pool, const void *block, size_t bytes)
{
    void (*function)(const char *, const void *, size_t);

    GPUTRACE_FIND_(gputrace_pool_alloc, function);
    if (function)
        function(pool, block, bytes);
    GPUTRACE_KEEP_FRAME_;
}

GPUTRACE_INLINE_ void gputrace_pool_free(const char *pool, const void *block)
{
    void (*function)(const char *, const void *);

    GPUTRACE_FIND_(gputrace_pool_free, function);
    if (function)
        function(pool, block);
    GPUTRACE_KEEP_FRAME_;
}

#endif

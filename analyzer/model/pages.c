#include "model/pages.h"

#include <glib.h>
#include <stdint.h>
#include <sys/mman.h>

/* With small pages, most visits to a large table begin with a walk of the page tables. A small table is
 * spared the memory of a huge page. */
enum {
    HUGE_PAGE_BYTES = 2 << 20,
    LEAST_FOR_HUGE_PAGE = HUGE_PAGE_BYTES / 8,
};

static size_t mapped_size(size_t size)
{
    return size < LEAST_FOR_HUGE_PAGE ? size : MAX(size, HUGE_PAGE_BYTES);
}

static void *checked(void *pages, size_t size)
{
    if (pages == MAP_FAILED)
        g_error("no memory for a table of %zu bytes", size);
    return pages;
}

static char *map(size_t size)
{
    return checked(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
}

void *pages_new(size_t size)
{
    size = mapped_size(size);
    if (size < HUGE_PAGE_BYTES)
        return map(size);
    /* Only aligned addresses get huge pages, so more is mapped and the ends are cut off. */
    char *wide = map(size + HUGE_PAGE_BYTES);
    size_t lead = -(uintptr_t)wide % HUGE_PAGE_BYTES;
    if (lead)
        munmap(wide, lead);
    munmap(wide + lead + size, HUGE_PAGE_BYTES - lead);
    madvise(wide + lead, size, MADV_HUGEPAGE);
    return wide + lead;
}

void *pages_grow(void *pages, size_t before, size_t size)
{
    if (mapped_size(size) == mapped_size(before))
        return pages;
    void *larger = pages_new(size);

    if (mapped_size(before) >= HUGE_PAGE_BYTES)
        return checked(mremap(pages, mapped_size(before), size, MREMAP_MAYMOVE | MREMAP_FIXED, larger), size);
    memcpy(larger, pages, before);
    pages_free(pages, before);
    return larger;
}

void pages_free(void *pages, size_t size)
{
    munmap(pages, mapped_size(size));
}

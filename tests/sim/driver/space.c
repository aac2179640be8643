/* space.c: addresses for device and pinned memory.
 *
 * They are ordinary host addresses, so copies work, and cost no RAM until touched. The address freed last is
 * handed out first, to any thread: the hardest case for a tracer that orders its events badly. */
#include "sim.h"

#include <stdlib.h>
#include <sys/mman.h>

#define SMALLEST_CLASS 9 /* the real driver aligns to 512 bytes */
#define LARGEST_CLASS 42
#define CHUNK_BYTES ((size_t)256 << 20)
#define CHUNK_ALIGNMENT ((size_t)2 << 20)

/* The free addresses are kept apart from the memory, because writing to it would make it resident. */
static struct size_class {
    CUdeviceptr next, end;
    CUdeviceptr *free_addresses;
    size_t free_count, free_capacity;
} classes[LARGEST_CLASS + 1];

static unsigned class_of(size_t bytes)
{
    return bytes <= (size_t)1 << SMALLEST_CLASS ? SMALLEST_CLASS : 64 - __builtin_clzll(bytes - 1);
}

/* Many blocks share a mapping, since the kernel allows a process only about 65,000. */
static bool add_chunk(struct size_class *class, size_t block_bytes)
{
    size_t bytes = block_bytes > CHUNK_BYTES ? block_bytes : CHUNK_BYTES;
    void *chunk = mmap(NULL, bytes + CHUNK_ALIGNMENT, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (chunk == MAP_FAILED)
        return false;
    class->next = ((uintptr_t)chunk + CHUNK_ALIGNMENT - 1) & ~(CHUNK_ALIGNMENT - 1);
    class->end = class->next + bytes;
    return true;
}

CUdeviceptr space_take(size_t bytes)
{
    unsigned index = class_of(bytes);

    if (index > LARGEST_CLASS)
        return 0;
    struct size_class *class = &classes[index];
    size_t block_bytes = (size_t)1 << index;
    if (class->free_count)
        return class->free_addresses[--class->free_count];
    if (class->next == class->end && !add_chunk(class, block_bytes))
        return 0;
    class->next += block_bytes;
    return class->next - block_bytes;
}

void space_give_back(CUdeviceptr address, size_t bytes)
{
    struct size_class *class = &classes[class_of(bytes)];

    if (class->free_count == class->free_capacity) {
        class->free_capacity = class->free_capacity * 2 + 64;
        class->free_addresses = reallocarray(class->free_addresses, class->free_capacity, sizeof address);
        if (!class->free_addresses)
            abort();
    }
    class->free_addresses[class->free_count++] = address;
}

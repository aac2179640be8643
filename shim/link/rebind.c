#include "link/rebind.h"

#include <sys/mman.h>
#include <unistd.h>

#include "loaded/segments.h"
#include "loaded/symbols.h"
#include "record/message.h"
#include "record/side_stack.h"

enum {
    MOST_REPLACEMENTS = 512,
};

struct replacement {
    uintptr_t ours, own;
};

struct rebinding {
    const struct loaded_object *driver;
    struct dynamic_tables tables;
    struct code_range protected; /* the pages that the loader made read-only after relocating them */
    bool is_unprotected;
    const struct hook *wanted;
    void *wanted_function;
    struct replacement *replacements; /* of addresses that the driver may have copied */
    size_t replacement_count;
};

/* Two threads must not change the same pages' protection at once. The lock holds a pid, so that a forked
 * child can tell that its holder is gone. */
static pid_t lock_holder;

static void lock(void)
{
    while (__atomic_exchange_n(&lock_holder, getpid(), __ATOMIC_ACQUIRE) == getpid())
        pause_briefly();
}

static void unlock(void)
{
    __atomic_store_n(&lock_holder, 0, __ATOMIC_RELEASE);
}

static struct code_range protected_pages(const struct loaded_object *driver)
{
    struct code_range range = object_segment(driver, PT_GNU_RELRO, 0, 0);
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    uintptr_t start = range.start & page_mask;

    return (struct code_range){start, ((range.start + range.size) & page_mask) - start};
}

static bool is_data(const struct loaded_object *driver, uintptr_t address)
{
    for (unsigned index = 0;; index++) {
        struct code_range data = object_segment(driver, PT_LOAD, PF_W, index);
        if (!data.size || range_holds(data, address))
            return data.size != 0;
    }
}

/* Returns whether the word held `old` and now holds `new`. */
static bool replace(struct rebinding *rebinding, uintptr_t *word, uintptr_t old, uintptr_t new)
{
    struct code_range protected = rebinding->protected;

    if (!is_data(rebinding->driver, (uintptr_t)word))
        return false;
    if (range_holds(protected, (uintptr_t)word) && !rebinding->is_unprotected) {
        if (mprotect((void *)protected.start, protected.size, PROT_READ | PROT_WRITE)) {
            message("%.300s calls itself through gputrace, which cannot change that",
                    rebinding->driver->name);
            return false;
        }
        rebinding->is_unprotected = true;
    }
    return __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

/* Until its first use, a call's slot points into the object's own procedure linkage table. The loader would
 * then bind it to the shim, unless an object before the shim has the name. */
bool would_bind_to_shim(const struct loaded_object *object, const char *name, uintptr_t bound)
{
    struct loaded_object first;

    return range_holds(object_extent(object), bound) && object_containing(find_anywhere(name), &first) &&
           !loaded_before_shim(&first);
}

static void rebind_reference(struct rebinding *rebinding, const ElfW(Rela) *relocation, bool is_call)
{
    const struct loaded_object *driver = rebinding->driver;
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)rebinding->tables.symbols + ELF64_R_SYM(relocation->r_info);
    const char *name = (const char *)rebinding->tables.strings + symbol->st_name;

    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    struct hook *hook = hook_named(name);
    if (!hook)
        return;
    uintptr_t *slot = (uintptr_t *)(driver->base + relocation->r_offset);
    uintptr_t bound = __atomic_load_n(slot, __ATOMIC_RELAXED), own = driver->base + symbol->st_value;
    if (bound == own || !(is_shim_address(bound) || (is_call && would_bind_to_shim(driver, name, bound))))
        return;
    if (!replace(rebinding, slot, bound, own))
        return;
    if (hook == rebinding->wanted && is_shim_address(bound))
        rebinding->wanted_function = (void *)own;
    if (!is_call && rebinding->replacement_count < MOST_REPLACEMENTS)
        rebinding->replacements[rebinding->replacement_count++] = (struct replacement){bound, own};
}

static void rebind_references(struct rebinding *rebinding)
{
    const struct dynamic_tables *tables = &rebinding->tables;
    const ElfW(Rela) *calls = (const void *)tables->call_relocations;
    const ElfW(Rela) *data = (const void *)tables->data_relocations;

    for (size_t i = 0; i < tables->call_relocation_bytes / sizeof *calls; i++)
        rebind_reference(rebinding, &calls[i], true);
    for (size_t i = tables->relative_count; i < tables->data_relocation_bytes / sizeof *data; i++)
        rebind_reference(rebinding, &data[i], false);
}

static void rebind_copies_in(struct rebinding *rebinding, struct code_range data)
{
    uintptr_t first = (data.start + sizeof(uintptr_t) - 1) & -sizeof(uintptr_t);
    bool is_readable = page_is_readable(first);

    for (uintptr_t at = first; at + sizeof(uintptr_t) <= data.start + data.size; at += sizeof(uintptr_t)) {
        if (at % SMALLEST_PAGE == 0)
            is_readable = page_is_readable(at);
        if (!is_readable)
            continue;
        uintptr_t word = __atomic_load_n((uintptr_t *)at, __ATOMIC_RELAXED);
        for (size_t i = 0; is_shim_address(word) && i < rebinding->replacement_count; i++)
            if (rebinding->replacements[i].ours == word)
                replace(rebinding, (uintptr_t *)at, word, rebinding->replacements[i].own);
    }
}

/* The driver's constructors have run already, and may have filled a table from the references. */
static void rebind_copies(struct rebinding *rebinding)
{
    for (unsigned index = 0;; index++) {
        struct code_range data = object_segment(rebinding->driver, PT_LOAD, PF_W, index);
        if (!data.size)
            return;
        rebind_copies_in(rebinding, data);
    }
}

static void rebind_all(void *argument)
{
    struct rebinding *rebinding = argument;
    struct replacement replacements[MOST_REPLACEMENTS] = {0};

    if (!object_tables(rebinding->driver, &rebinding->tables))
        return;
    rebinding->replacements = replacements;
    rebinding->protected = protected_pages(rebinding->driver);
    lock();
    rebind_references(rebinding);
    if (rebinding->replacement_count)
        rebind_copies(rebinding);
    if (rebinding->is_unprotected)
        mprotect((void *)rebinding->protected.start, rebinding->protected.size, PROT_READ);
    unlock();
    rebinding->replacements = NULL;
}

void *rebind_driver(const struct loaded_object *driver, const struct hook *wanted)
{
    struct rebinding rebinding = {.driver = driver, .wanted = wanted};

    run_on_side_stack(rebind_all, &rebinding);
    return rebinding.wanted_function;
}

bool rebind_word(const struct loaded_object *object, uintptr_t *word, uintptr_t old, uintptr_t new)
{
    uintptr_t page_size = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)word & -page_size);
    bool is_protected = range_holds(protected_pages(object), (uintptr_t)word), is_replaced = false;

    if (!is_data(object, (uintptr_t)word))
        return false;
    lock();
    if (!is_protected || mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0)
        is_replaced = __atomic_compare_exchange_n(word, &old, new, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    if (is_protected)
        mprotect(page, page_size, PROT_READ);
    unlock();
    return is_replaced;
}

void *rebind_driver_at(const void *address, const struct hook *wanted)
{
    struct running_object running;

    if (!object_running((uintptr_t)address, &running) || !is_driver(&running.object))
        return NULL;
    return rebind_driver(&running.object, wanted);
}

static bool rebind_if_driver(const struct loaded_object *object, void *unused)
{
    (void)unused;
    if (object->stays && object->after_shim && is_driver(object))
        rebind_driver(object, NULL);
    return false;
}

/* A linked driver can call itself from a function that we do not wrap, before we have seen any call. */
__attribute__((constructor)) static void rebind_linked_drivers(void)
{
    struct loaded_object none;

    objects_search(rebind_if_driver, NULL, &none);
}

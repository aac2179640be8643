#ifdef __x86_64__

#include "stack/tamed_unwinder.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "link/elf_symbol.h"
#include "link/loader.h"
#include "record/thread.h"

#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

enum state {
    UNTRIED,
    LOADING,
    LOADED,
    MISSING,
};

static enum state state;
static struct libunwind library;
static int (*own_access)(unw_addr_space_t, unw_word_t, unw_word_t *, int, void *);

/* libunwind's own accessor tests addresses through a pipe on descriptors that the program may have reused,
 * and trusts pages that have since been unmapped. A program that uses libunwind itself still gets that one.
 */
static int read_safely(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                       void *argument)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), floor = this_thread.unwinding_from;

    if (!this_thread.unwinding_from)
        return own_access(space, address, value, write, argument);
    if (write)
        return -UNW_EINVAL;
    bool on_own_stack = floor >= this_thread.stack_low && address >= floor &&
                        address < this_thread.stack_high - 7 && this_thread.stack_high;
    if (on_own_stack || (address >= here && address < this_thread.unwinding_top)) {
        memcpy(value, (const void *)address, sizeof *value);
        return 0;
    }
    struct iovec into = {value, sizeof *value}, from = {(void *)address, sizeof *value};
    return process_vm_readv(getpid(), &into, 1, &from, 1, 0) == sizeof *value ? 0 : -UNW_EINVAL;
}

static int no_pipe(int descriptors[2], int flags)
{
    if (!this_thread.unwinding_from)
        return pipe2(descriptors, flags);
    errno = EMFILE;
    return -1;
}

static int find_protection(struct dl_phdr_info *info, size_t size, void *slot)
{
    uintptr_t page = -(uintptr_t)getpagesize();

    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO && (uintptr_t)slot >= (start & page) &&
            (uintptr_t)slot < ((start + segment->p_memsz) & page))
            return 1;
    }
    return 0;
}

static bool replace_slot(void **slot, void *function)
{
    void *page = (void *)((uintptr_t)slot & -(uintptr_t)getpagesize());
    bool read_only = dl_iterate_phdr(find_protection, slot);

    if (read_only && mprotect(page, 1, PROT_READ | PROT_WRITE))
        return false;
    *slot = function;
    if (read_only)
        mprotect(page, 1, PROT_READ);
    return true;
}

/* Points the object's own calls to pipe2 at no_pipe(), whichever relocation table holds them. */
static bool redirect_pipe(const struct loaded_object *object, long table_tag, long size_tag)
{
    const ElfW(Rela) *relocations = object_dynamic_pointer(object, table_tag);
    const ElfW(Sym) *symbols = object_dynamic_pointer(object, DT_SYMTAB);
    const char *strings = object_dynamic_pointer(object, DT_STRTAB);

    for (size_t i = 0; i < object_dynamic_value(object, size_tag) / sizeof *relocations; i++)
        if (same_text(strings + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, "pipe2") &&
            !replace_slot((void **)(object->base + relocations[i].r_offset), no_pipe))
            return false;
    return true;
}

static bool bind_and_tame(const struct loaded_object *object)
{
    __typeof__(unw_get_accessors) *get_accessors = object_address_of(object, TEXT(unw_get_accessors));
    const unw_addr_space_t *space = object_address_of(object, TEXT(unw_local_addr_space));

    library.init = object_address_of(object, TEXT(unw_init_local));
    library.step = object_address_of(object, TEXT(unw_step));
    library.get_register = object_address_of(object, TEXT(unw_get_reg));
    library.get_location = object_address_of(object, TEXT(unw_get_save_loc));
    library.flush = object_address_of(object, TEXT(unw_flush_cache));
    if (!get_accessors || !space || !library.init || !library.step || !library.get_register ||
        !library.get_location || !library.flush || !redirect_pipe(object, DT_JMPREL, DT_PLTRELSZ) ||
        !redirect_pipe(object, DT_RELA, DT_RELASZ))
        return false;
    library.space = *space;
    /* The first call starts the library, which is when it wants its pipe. */
    this_thread.unwinding_from = UINTPTR_MAX;
    unw_accessors_t *accessors = get_accessors(library.space);
    this_thread.unwinding_from = 0;
    own_access = accessors->access_mem;
    __atomic_store_n(&accessors->access_mem, read_safely, __ATOMIC_RELEASE);
    return true;
}

static void load(void *loaded)
{
    void *handle = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    struct link_map *map;

    if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0)
        *(bool *)loaded = bind_and_tame(&(struct loaded_object){map->l_addr, map->l_ld, map->l_name});
}

const struct libunwind *libunwind_if_loaded(void)
{
    return __atomic_load_n(&state, __ATOMIC_ACQUIRE) == LOADED ? &library : NULL;
}

/* Nobody waits for the thread that loads: it may be waiting for a loader lock that the waiter holds. */
const struct libunwind *libunwind_load(void)
{
    enum state untried = UNTRIED;
    bool loaded = false;

    if (__atomic_compare_exchange_n(&state, &untried, LOADING, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        keeping_dlerror(load, &loaded);
        __atomic_store_n(&state, loaded ? LOADED : MISSING, __ATOMIC_RELEASE);
    }
    return libunwind_if_loaded();
}

#endif

#include "loaded/segments.h"

#include <sys/auxv.h>

#include "loaded/symbols.h"

enum {
    MOST_SEGMENTS = 24,
    /* How far before its symbol table an object's header is looked for. */
    MOST_HEADER_PAGES = 64,
};

struct segments {
    size_t count;
    ElfW(Phdr) all[MOST_SEGMENTS];
};

/* An address that is only a guess may be unmapped even though the object stays. */
static bool read_guess(const struct loaded_object *object, void *into, uintptr_t from, size_t size)
{
    if (object->stays && !(page_is_readable(from) && page_is_readable(from + size - 1)))
        return false;
    return object_read(object, into, from, size);
}

/* The headers are the object's own if they put the dynamic section where the loader found it. */
static bool read_segments_at(const struct loaded_object *object, uintptr_t at, size_t count,
                             struct segments *segments)
{
    segments->count = count < MOST_SEGMENTS ? count : MOST_SEGMENTS;
    if (!count || !read_guess(object, segments->all, at, segments->count * sizeof *segments->all))
        return false;
    for (const ElfW(Phdr) *segment = segments->all; segment < segments->all + segments->count; segment++)
        if (segment->p_type == PT_DYNAMIC)
            return object->base + segment->p_vaddr == (uintptr_t)object->dynamic;
    return false;
}

static bool read_segments_after(const struct loaded_object *object, uintptr_t start,
                                struct segments *segments)
{
    ElfW(Ehdr) header;

    return read_guess(object, &header, start, sizeof header) && header.e_ident[EI_MAG0] == ELFMAG0 &&
           header.e_ident[EI_MAG1] == ELFMAG1 && header.e_phentsize == sizeof *segments->all &&
           read_segments_at(object, start + header.e_phoff, header.e_phnum, segments);
}

/* The public part of the loader's list does not say where the program headers are. A library begins with its
 * ELF header, which is at its base unless it was linked for a fixed address. */
static bool read_segments(const struct loaded_object *object, struct segments *segments)
{
    struct dynamic_tables tables;

    if (object->dynamic == _r_debug.r_map->l_ld &&
        read_segments_at(object, getauxval(AT_PHDR), getauxval(AT_PHNUM), segments))
        return true;
    if (read_segments_after(object, object->base, segments))
        return true;
    if (!object_tables(object, &tables))
        return false;
    for (uintptr_t pages = 0; pages < MOST_HEADER_PAGES; pages++)
        if (read_segments_after(object, (tables.symbols / SMALLEST_PAGE - pages) * SMALLEST_PAGE, segments))
            return true;
    return false;
}

struct code_range object_extent(const struct loaded_object *object)
{
    struct code_range extent = {0};
    struct segments segments;

    if (!read_segments(object, &segments))
        return extent;
    for (const ElfW(Phdr) *segment = segments.all; segment < segments.all + segments.count; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (!extent.size)
            extent.start = object->base + segment->p_vaddr;
        extent.size = object->base + segment->p_vaddr + segment->p_memsz - extent.start;
    }
    return extent;
}

struct code_range object_segment(const struct loaded_object *object, unsigned type, unsigned flags,
                                 unsigned index)
{
    struct segments segments;

    if (!read_segments(object, &segments))
        return (struct code_range){0};
    for (const ElfW(Phdr) *segment = segments.all; segment < segments.all + segments.count; segment++)
        if (segment->p_type == type && (segment->p_flags & flags) == flags && index-- == 0)
            return (struct code_range){object->base + segment->p_vaddr, segment->p_memsz};
    return (struct code_range){0};
}

struct code_range object_segment_holding(const struct loaded_object *object, uintptr_t address)
{
    struct segments segments;

    if (!read_segments(object, &segments))
        return (struct code_range){0};
    for (const ElfW(Phdr) *segment = segments.all; segment < segments.all + segments.count; segment++) {
        struct code_range range = {object->base + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) && range_holds(range, address))
            return range;
    }
    return (struct code_range){0};
}

static struct code_range note_in(const struct loaded_object *object, const ElfW(Phdr) *segment,
                                 const char owner[4], unsigned type)
{
    uintptr_t at = object->base + segment->p_vaddr, end = at + segment->p_memsz;
    size_t padding = segment->p_align == 8 ? 7 : 3;
    struct {
        ElfW(Nhdr) header;
        char owner[4];
    } note;

    while (at + sizeof note <= end && object_read(object, &note, at, sizeof note)) {
        uintptr_t content = at + ((sizeof note.header + note.header.n_namesz + padding) & ~padding);
        at = content + ((note.header.n_descsz + padding) & ~padding);
        if (at <= end && note.header.n_type == type && note.header.n_namesz == sizeof note.owner &&
            same_text(note.owner, owner))
            return (struct code_range){content, note.header.n_descsz};
    }
    return (struct code_range){0};
}

struct code_range object_note(const struct loaded_object *object, const char owner[4], unsigned type)
{
    struct code_range content = {0};
    struct segments segments;

    if (!read_segments(object, &segments))
        return content;
    for (size_t i = 0; i < segments.count && !content.size; i++)
        if (segments.all[i].p_type == PT_NOTE)
            content = note_in(object, &segments.all[i], owner, type);
    return content;
}

struct search {
    uintptr_t address;
    struct running_object *found;
};

static bool holds_address(const struct loaded_object *object, void *argument)
{
    struct search *search = argument;
    struct segments segments;
    bool holds = false;

    if (search->address < object->base || !read_segments(object, &segments))
        return false;
    search->found->unwind_index = NULL;
    for (const ElfW(Phdr) *segment = segments.all; segment < segments.all + segments.count; segment++) {
        struct code_range range = {object->base + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type == PT_GNU_EH_FRAME)
            search->found->unwind_index = (const uint8_t *)range.start;
        if (segment->p_type == PT_LOAD && range_holds(range, search->address)) {
            search->found->range = range;
            holds = true;
        }
    }
    return holds;
}

/* glibc's struct dl_find_object, which older headers lack. */
struct libc_answer {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *entry;
    const uint8_t *unwind_index;
    uint64_t reserved[7];
};

typedef int libc_finder(uintptr_t address, struct libc_answer *answer);

static int no_finder(uintptr_t address, struct libc_answer *answer)
{
    (void)address;
    (void)answer;
    return -1;
}

/* From 2.35 glibc keeps an index of its own that needs no lock. */
static bool ask_libc(uintptr_t address, struct running_object *found)
{
    static void *finder;
    struct libc_answer answer;
    struct link_map entry;

    if (!find_in_libc(&finder, "_dl_find_object"))
        __atomic_store_n(&finder, no_finder, __ATOMIC_RELAXED);
    if (((libc_finder *)find_in_libc(&finder, "_dl_find_object"))(address, &answer) ||
        !object_read(&found->object, &entry, (uintptr_t)answer.entry, sizeof entry))
        return false;
    found->object.base = entry.l_addr;
    found->object.dynamic = entry.l_ld;
    found->object.name = entry.l_name;
    found->range = (struct code_range){answer.start, answer.end - answer.start};
    found->unwind_index = answer.unwind_index;
    return true;
}

/* glibc's index lacks an object that is still being relocated, so the list has the last word. */
static bool locate(uintptr_t address, bool stays, struct running_object *found)
{
    *found = (struct running_object){.object.stays = stays};
    if (ask_libc(address, found))
        return true;
    if (!objects_search(holds_address, &(struct search){address, found}, &found->object))
        return false;
    found->object.stays |= stays;
    return true;
}

bool object_containing(const void *address, struct loaded_object *object)
{
    struct running_object found;
    bool known = locate((uintptr_t)address, false, &found);

    *object = known ? found.object : (struct loaded_object){0};
    return known;
}

bool object_running(uintptr_t address, struct running_object *running)
{
    return locate(address, true, running);
}

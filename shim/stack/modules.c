#include "stack/modules.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link/elf_symbol.h"

enum {
    LOADED_MODULE = 1000, /* a type in the intern table that is no record's */
};

static void find_build_id(const struct dl_phdr_info *info, struct module_description *module)
{
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        const char *at = (const char *)(info->dlpi_addr + segment->p_vaddr), *end = at + segment->p_memsz;
        size_t padding = segment->p_align == 8 ? 7 : 3;

        while (segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const void *)at;
            const char *content = at + ((sizeof *note + note->n_namesz + padding) & ~padding);
            at = content + ((note->n_descsz + padding) & ~padding);
            if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
                !memcmp(note + 1, "GNU", 4)) {
                module->build_id = content;
                module->build_id_size = note->n_descsz;
                return;
            }
        }
    }
}

static bool maps_line_holds(char *line, uintptr_t address, char path[PATH_MAX])
{
    static const char deleted[] = " (deleted)";
    char *rest, *file = strchr(line, '/');

    if (address < strtoull(line, &rest, 16) || address >= strtoull(rest + 1, NULL, 16) || !file)
        return false;
    size_t length = strnlen(file, PATH_MAX - 1);
    if (length >= sizeof deleted && strcmp(file + length - (sizeof deleted - 1), deleted) == 0)
        length -= sizeof deleted - 1;
    *(char *)mempcpy(path, file, length) = '\0';
    return true;
}

/* The loader has no name for the program, and a relative name means nothing after a chdir. */
static bool mapped_path(uintptr_t address, char path[PATH_MAX])
{
    char buffer[2 * PATH_MAX];
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t kept = 0;
    ssize_t size;
    bool found = false;

    while (maps >= 0 && !found && (size = read(maps, buffer + kept, sizeof buffer - kept)) > 0) {
        char *line = buffer, *end = buffer + kept + size;
        for (char *stop; !found && (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
            *stop = '\0';
            found = maps_line_holds(line, address, path);
        }
        kept = (size_t)(end - line);
        memmove(buffer, line, kept);
    }
    if (maps >= 0)
        close(maps);
    return found;
}

/* Needs the tables lock. Its id is 0 unless a stack has run through this load of this file. */
static struct intern_entry *loaded_entry(struct recorder *recorder, const struct dl_phdr_info *info,
                                         const struct module_description *module)
{
    const uint64_t key[] = {info->dlpi_addr, XXH3_64bits(info->dlpi_name, strlen(info->dlpi_name)),
                            XXH3_64bits(module->build_id, module->build_id_size),
                            recorder->module_generation};

    return intern(&recorder->interned, LOADED_MODULE, key, sizeof key);
}

static uint32_t known_id(struct recorder *recorder, const struct dl_phdr_info *info,
                         const struct module_description *module, uint32_t new_id)
{
    pthread_mutex_lock(&recorder->tables_lock);
    struct intern_entry *entry = loaded_entry(recorder, info, module);
    if (entry && !entry->id && new_id) {
        entry->id = new_id;
        recorder->used_modules++;
    }
    uint32_t id = entry ? entry->id : new_id;
    pthread_mutex_unlock(&recorder->tables_lock);
    return id;
}

static uint32_t module_id(struct recorder *recorder, const struct dl_phdr_info *info, uintptr_t inside)
{
    struct module_description module = {.path = info->dlpi_name, .is_program = !*info->dlpi_name};
    char path[PATH_MAX];

    find_build_id(info, &module);
    uint32_t id = known_id(recorder, info, &module, 0);
    if (id)
        return id;
    if (*module.path != '/' && mapped_path(inside, path))
        module.path = path;
    return known_id(recorder, info, &module, define_module(recorder, &module));
}

struct survey {
    struct recorder *recorder;
    struct frame *frames;
    size_t count, done;
};

static int locate_in(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct survey *survey = argument;
    uintptr_t low = UINTPTR_MAX, high = 0;
    uint32_t id = 0;

    (void)size;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD) {
            low = low == UINTPTR_MAX ? info->dlpi_addr + segment->p_vaddr : low;
            high = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
        }
    }
    for (struct frame *frame = survey->frames; frame < survey->frames + survey->count; frame++) {
        if (frame->place || frame->offset < low || frame->offset >= high ||
            !info_contains(info, frame->offset))
            continue;
        id = id ?: module_id(survey->recorder, info, frame->offset);
        *frame = (struct frame){frame->offset - (id ? info->dlpi_addr : 0), id};
        survey->done++;
    }
    return survey->done == survey->count;
}

void modules_locate(struct recorder *recorder, const uintptr_t *addresses, size_t count, struct frame *frames)
{
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct frame){.offset = addresses[i]};
    dl_iterate_phdr(locate_in, &(struct survey){recorder, frames, count, 0});
}

static int count_used(struct dl_phdr_info *info, size_t size, void *argument)
{
    struct survey *survey = argument;
    struct module_description module = {0};

    (void)size;
    find_build_id(info, &module);
    survey->done += known_id(survey->recorder, info, &module, 0) != 0;
    /* Read inside the loader's lock, which modules_locate() also holds while it adds to the count. */
    survey->count = survey->recorder->used_modules;
    return 0;
}

bool modules_one_was_unloaded(struct recorder *recorder)
{
    struct survey survey = {.recorder = recorder};

    dl_iterate_phdr(count_used, &survey);
    if (survey.done == survey.count)
        return false;
    pthread_mutex_lock(&recorder->tables_lock);
    recorder->module_generation++;
    recorder->used_modules = 0;
    pthread_mutex_unlock(&recorder->tables_lock);
    return true;
}

#include "attach/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/cli.h"
#include "record/clock.h"

#define DELETED " (deleted)"

enum {
    /* Generated code is in no file, and must not cost a survey at every call. */
    LEAST_SURVEY_GAP_NS = 20 * 1000 * 1000,
};

struct maps_line {
    uint64_t start, end, offset, inode;
    char permissions[5], device[16];
    char *path;
};

static FILE *open_text(const struct target *target, const char *name)
{
    int descriptor = openat(target->folder, name, O_RDONLY | O_CLOEXEC);

    return descriptor < 0 ? NULL : fdopen(descriptor, "r");
}

long target_status(const struct target *target, const char *field)
{
    FILE *status = open_text(target, "status");
    char line[256];
    long value = -1;

    while (status && value < 0 && fgets(line, sizeof line, status))
        if (g_str_has_prefix(line, field))
            value = strtol(line + strlen(field), NULL, 10);
    if (status)
        fclose(status);
    return value;
}

/* Never a device, such as the GPU's own: opening one can have effects. With `inode`, only that file. */
static int open_regular(int folder, const char *path, uint64_t inode)
{
    struct stat status;

    if (fstatat(folder, path, &status, 0) || !S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
        return -1;
    return openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* map_files also reaches a library that an upgrade has removed, but needs more privileges than root/. */
static int open_mapped(const struct target *target, const struct maps_line *line)
{
    g_autofree char *rooted = g_strconcat("root", line->path, NULL);
    g_autofree char *mapped = g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, line->start, line->end);
    int file = open_regular(target->folder, rooted, line->inode);

    return file >= 0 ? file : open_regular(target->folder, mapped, 0);
}

static bool is_same_file(int file, int folder, const char *path)
{
    struct stat opened, named;

    return fstat(file, &opened) == 0 && fstatat(folder, path, &named, 0) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static struct module *module_of(struct target *target, const struct maps_line *line)
{
    g_autofree char *key = g_strdup_printf("%s %" PRIu64, line->device, line->inode);
    struct module *module = g_hash_table_lookup(target->modules, key);

    if (module)
        return module;
    module = g_new0(struct module, 1);
    module->path = g_strdup(line->path);
    module->file = open_mapped(target, line);
    /* Read, not mapped: a file that someone truncates would kill us. */
    module->elf = module->file < 0 ? NULL : elf_begin(module->file, ELF_C_READ, NULL);
    module->is_program = is_same_file(module->file, target->folder, "exe");
    module->is_elsewhere = !is_same_file(module->file, AT_FDCWD, module->path);
    g_hash_table_insert(target->modules, g_steal_pointer(&key), module);
    return module;
}

GElf_Sym module_export(const struct module *module, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; module->elf && (section = elf_nextscn(module->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
            if (symbol.st_shndx != SHN_UNDEF &&
                g_strcmp0(elf_strptr(module->elf, header.sh_link, symbol.st_name), name) == 0)
                return symbol;
    }
    return (GElf_Sym){0};
}

/* What the loader added to the file's own addresses. */
static uint64_t bias_of(const struct module *module, const struct maps_line *line)
{
    uint64_t page = (uint64_t)getpagesize();
    GElf_Phdr segment;

    for (int i = 0; module->elf && gelf_getphdr(module->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            line->offset >= segment.p_offset / page * page &&
            line->offset < segment.p_offset + segment.p_filesz)
            return line->start - line->offset + segment.p_offset - segment.p_vaddr;
    return line->start - line->offset;
}

static bool parse_code_line(char *text, struct maps_line *line)
{
    int path_at = 0;

    if (sscanf(text, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %15s %" SCNu64 " %n", &line->start, &line->end,
               line->permissions, &line->offset, line->device, &line->inode, &path_at) != 6 ||
        line->permissions[2] != 'x' || text[path_at] != '/')
        return false;
    line->path = g_strchomp(text + path_at);
    if (g_str_has_suffix(line->path, DELETED))
        line->path[strlen(line->path) - strlen(DELETED)] = '\0';
    return true;
}

int target_survey(struct target *target)
{
    target->surveyed_at = clock_read(CLOCK_MONOTONIC);
    FILE *maps = open_text(target, "maps");
    if (!maps)
        return -errno;

    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct mapping));
    g_autofree char *text = NULL;
    bool whole = false;
    for (size_t room = 0; getline(&text, &room, maps) > 0;) {
        struct maps_line line;
        whole |= g_str_has_suffix(text, " [stack]\n");
        if (!parse_code_line(text, &line))
            continue;
        struct module *module = module_of(target, &line);
        g_array_append_vals(found, &(struct mapping){line.start, line.end, bias_of(module, &line), module},
                            1);
    }
    fclose(maps);
    /* The list breaks off when the process ends, and its last calls are still to be unwound. */
    if (whole || found->len > target->mappings->len) {
        g_array_unref(target->mappings);
        target->mappings = g_steal_pointer(&found);
    }
    return 0;
}

static int compare_with_mapping(const void *key, const void *element)
{
    const struct mapping *mapping = element;
    uint64_t address = *(const uint64_t *)key;

    return address < mapping->start ? -1 : address >= mapping->end;
}

static const struct mapping *search(const GArray *mappings, uint64_t address)
{
    return bsearch(&address, mappings->data, mappings->len, sizeof(struct mapping), compare_with_mapping);
}

const struct mapping *target_mapping_at(struct target *target, uint64_t address)
{
    const struct mapping *mapping = search(target->mappings, address);

    if (mapping || clock_read(CLOCK_MONOTONIC) < target->surveyed_at + LEAST_SURVEY_GAP_NS)
        return mapping;
    target_survey(target);
    return search(target->mappings, address);
}

bool target_open(struct target *target, pid_t pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);

    elf_version(EV_CURRENT);
    *target = (struct target){.pid = pid,
                              .folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                              .mappings = g_array_new(false, false, sizeof(struct mapping)),
                              .modules = g_hash_table_new(g_str_hash, g_str_equal)};
    long process = target_status(target, "Tgid:");
    if (process < 0)
        return !complain("there is no process %d; give a pid as `ps` shows it here", pid);
    if (process != pid)
        return !complain("%d is a thread; attach to its process, %ld", pid, process);
    target->watcher = (int)syscall(SYS_pidfd_open, pid, 0);
    int error = target->watcher < 0 ? errno : -target_survey(target);
    if (error == EACCES || error == EPERM)
        return !complain("not allowed to look into process %d; run as root, or with CAP_BPF, CAP_PERFMON and "
                         "CAP_SYS_PTRACE",
                         pid);
    if (error)
        return !complain("cannot follow process %d: %s", pid, strerror(error));
    target->memory = openat(target->folder, "mem", O_RDONLY | O_CLOEXEC);
    return true;
}

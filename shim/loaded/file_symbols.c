#include "loaded/file_symbols.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct file {
    const char *bytes;
    size_t size;
};

static bool file_holds(struct file file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

static bool is_named(struct file strings, uint32_t offset, const char *name)
{
    const char *text = strings.bytes + offset;

    for (size_t i = 0; offset + i < strings.size && text[i] == name[i]; i++)
        if (!name[i])
            return true;
    return false;
}

/* Finds the section of symbols and that of their names, and returns whether the file has both. */
static bool find_tables(struct file file, struct file *symbols, struct file *strings)
{
    const ElfW(Ehdr) *header = (const void *)file.bytes;

    if (file.size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !file_holds(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))))
        return false;
    const ElfW(Shdr) *sections = (const void *)(file.bytes + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum)
            continue;
        const ElfW(Shdr) *names = &sections[table->sh_link];
        if (!file_holds(file, table->sh_offset, table->sh_size) ||
            !file_holds(file, names->sh_offset, names->sh_size))
            return false;
        *symbols = (struct file){file.bytes + table->sh_offset, table->sh_size};
        *strings = (struct file){file.bytes + names->sh_offset, names->sh_size};
        return true;
    }
    return false;
}

/* Returns an empty file if there is none to map. */
static struct file map_file(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (descriptor < 0)
        return (struct file){0};
    off_t size = lseek(descriptor, 0, SEEK_END);
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
    close(descriptor);
    return bytes == MAP_FAILED ? (struct file){0} : (struct file){bytes, (size_t)size};
}

void file_symbols_find(const struct loaded_object *object, const char *const *names, struct code_range *found,
                       size_t count)
{
    struct file file = map_file(object->name), symbols = {0}, strings = {0};

    memset(found, 0, count * sizeof *found);
    if (!file.bytes)
        return;
    size_t symbol_count = find_tables(file, &symbols, &strings) ? symbols.size / sizeof(ElfW(Sym)) : 0;
    for (size_t index = 0; index < symbol_count; index++) {
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)symbols.bytes + index;
        for (size_t i = 0; i < count && symbol->st_shndx != SHN_UNDEF; i++)
            if (is_named(strings, symbol->st_name, names[i]))
                found[i] = (struct code_range){object->base + symbol->st_value, symbol->st_size};
    }
    munmap((void *)file.bytes, file.size);
}

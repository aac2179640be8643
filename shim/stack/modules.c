#include "stack/modules.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/part.h"

enum {
    MOST_MODULES = 4096,
};

/* The loaded modules that some stack has run through. Its lock comes before the cache's. */
static struct {
    struct part part;
    size_t count;
    struct used_module {
        uint64_t identity;
        uintptr_t inside;
        uint32_t id;
    } used[MOST_MODULES];
} table;

static bool start_table(void)
{
    table.count = 0;
    return true;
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

/* Hashes up to `size` bytes of the object's memory, or with `is_text` the bytes before the first zero. */
static uint64_t hash_bytes(const struct loaded_object *object, uintptr_t at, size_t size, bool is_text,
                           uint64_t hash)
{
    char piece[256];

    for (size_t length; size; at += length, size -= length) {
        /* Aligned pieces never reach into the page after a text's end. */
        length = sizeof piece - at % sizeof piece;
        length = length < size ? length : size;
        if (!object_read(object, piece, at, length))
            return 0;
        if (is_text && strnlen(piece, length) < length)
            size = length = strnlen(piece, length);
        hash = XXH3_64bits_withSeed(piece, length, hash);
    }
    return hash;
}

/* Tells one load of one file from any other that could take its place. */
static uint64_t identity_of(const struct loaded_object *object, struct code_range build_id)
{
    uint64_t named = hash_bytes(object, (uintptr_t)object->name, PATH_MAX, true, object->base);

    return hash_bytes(object, build_id.start, build_id.size, false, named);
}

static struct code_range build_id_of(const struct loaded_object *object)
{
    return object_note(object, "GNU", NT_GNU_BUILD_ID);
}

/* Returns the id that the table has for the module. If it has none, the module is added if it has an id. */
static uint32_t known_id(struct recorder *recorder, struct used_module module)
{
    size_t at = 0;

    part_lock(&table.part, recorder, start_table);
    while (at < table.count && table.used[at].identity != module.identity)
        at++;
    if (at < table.count) {
        module.id = table.used[at].id;
    } else if (module.id) {
        if (table.count == MOST_MODULES) {
            table.count = 0;
            cache_forget_all(recorder);
        }
        table.used[table.count++] = module;
    }
    part_unlock(&table.part);
    return module.id;
}

static uint32_t module_id(struct recorder *recorder, const struct loaded_object *object, uintptr_t inside)
{
    struct code_range build_id = build_id_of(object);
    struct used_module used = {.identity = identity_of(object, build_id), .inside = inside};
    struct module_description module = {.path = object->name,
                                        .build_id = (const void *)build_id.start,
                                        .build_id_size = build_id.size,
                                        .is_program = !*object->name};
    char path[PATH_MAX];

    used.id = known_id(recorder, used);
    if (used.id)
        return used.id;
    if (*module.path != '/' && mapped_path(inside, path))
        module.path = path;
    used.id = define_module(recorder, &module);
    return known_id(recorder, used);
}

void modules_locate(struct recorder *recorder, const struct walk *walk, struct frame *frames)
{
    for (size_t i = 0; i < walk->count; i++)
        frames[i] = (struct frame){.offset = walk->addresses[i]};
    for (const struct running_object *home = walk->objects; home < walk->objects + walk->object_count;
         home++) {
        uint32_t id = 0;
        for (size_t i = 0; i < walk->count; i++) {
            if (walk->homes[i] != home)
                continue;
            id = id ?: module_id(recorder, &home->object, walk->addresses[i]);
            if (id)
                frames[i] = (struct frame){walk->addresses[i] - home->object.base, id};
        }
    }
}

static bool is_still_loaded(const struct used_module *module)
{
    struct loaded_object object;

    return object_containing((const void *)module->inside, &object) &&
           identity_of(&object, build_id_of(&object)) == module->identity;
}

void modules_forget_unloaded(struct recorder *recorder)
{
    size_t kept = 0;

    part_lock(&table.part, recorder, start_table);
    for (size_t i = 0; i < table.count; i++)
        if (is_still_loaded(&table.used[i]))
            table.used[kept++] = table.used[i];
    if (kept < table.count)
        cache_forget_all(recorder);
    table.count = kept;
    part_unlock(&table.part);
}

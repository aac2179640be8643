#include "attach/libraries.h"

#include "attach/signatures.h"
#include "cli/cli.h"
#include "record/recorder.h"

#define FOR_EACH_VALUE(type, element, array)                                                                 \
    for (type *element = (type *)(array)->data; element < (type *)(array)->data + (array)->len; element++)

struct sites {
    uint64_t offsets[MOST_FUNCTIONS], cookies[MOST_FUNCTIONS];
    unsigned count;
};

/* Returns the API that the module implements, or NULL. */
static const struct api *api_of(const struct module *module)
{
    for (const struct api *const *api = apis; *api; api++)
        if (api_has_library(*api, module->path))
            return *api;
    return NULL;
}

/* Returns what attach knows of the module's API, or NULL if the module is not to be probed. */
static const struct probed_api *probed_by(const struct module *module)
{
    return probed_api_of(api_of(module));
}

/* Returns the names of the libraries that can be probed, as in "a, b or c". */
static char *list_libraries(void)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    GString *list = g_string_new("");

    for (const struct api *const *api = apis; *api; api++)
        for (const char *const *name = (*api)->libraries; *name && probed_api_of(*api); name++)
            g_ptr_array_add(names, (gpointer)*name);
    for (guint i = 0; i < names->len; i++) {
        if (i)
            g_string_append(list, i + 1 < names->len ? ", " : " or ");
        g_string_append(list, names->pdata[i]);
    }
    return g_string_free(list, false);
}

/* Whether the module shows that the process uses an API which attach cannot follow. Many programs link an
 * API's loader and never call it, so where there are drivers behind a loader, only a driver counts. */
static bool is_of_unfollowed_api(const struct module *module)
{
    for (const struct api *const *api = apis; *api; api++) {
        const char *mark = (*api)->driver_symbol;
        if (!probed_api_of(*api) &&
            (mark ? module_export(module, mark).st_value != 0 : api_has_library(*api, module->path)))
            return true;
    }
    return false;
}

bool libraries_present(const struct target *target)
{
    FOR_EACH_VALUE (const struct mapping, mapping, target->mappings)
        if (probed_by(mapping->module))
            return true;
    FOR_EACH_VALUE (const struct mapping, mapping, target->mappings)
        if (is_of_unfollowed_api(mapping->module))
            return !complain("process %d uses a GPU API that attach cannot follow, through %s; start it with "
                             "`gputrace run` instead",
                             target->pid, mapping->module->path);
    g_autofree char *names = list_libraries();
    return !complain(
        "process %d has loaded no GPU library (%s); attach once it has, or to the child that does the "
        "GPU work",
        target->pid, names);
}

/* 0 if the address is in no segment. */
static uint64_t file_offset(Elf *elf, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

/* Two names for one function get one probe, or each call would count twice. */
static void add_site(struct sites *sites, uint64_t offset, uint64_t cookie)
{
    for (unsigned i = 0; i < sites->count; i++)
        if (sites->offsets[i] == offset)
            return;
    if (offset && sites->count < MOST_FUNCTIONS) {
        sites->offsets[sites->count] = offset;
        sites->cookies[sites->count++] = cookie;
    }
}

static void find_sites(Elf *elf, unsigned library, struct sites *sites)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);
        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
            unsigned function = function_named(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "");
            if (function < function_count() && symbol.st_shndx != SHN_UNDEF &&
                GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                add_site(sites, file_offset(elf, symbol.st_value), library * MOST_FUNCTIONS + function);
        }
    }
}

/* Why it could not be done, or NULL. */
static const char *probe(struct kernel *kernel, const struct module *module)
{
    static unsigned libraries;
    struct sites sites = {0};
    GElf_Ehdr header;

    if (!module->elf)
        return "it cannot be opened; a library that has been replaced on disk takes CAP_SYS_ADMIN";
    if (!gelf_getehdr(module->elf, &header) || header.e_machine != EM_X86_64)
        return "it is no x86-64 library";
    find_sites(module->elf, libraries++, &sites);
    if (!sites.count)
        return "it exports none of the calls that gputrace knows";
    int error = -kernel_probe(kernel, module->file, sites.offsets, sites.cookies, sites.count);
    if (error == EPERM || error == EACCES)
        return "not allowed to set uprobes; run as root";
    return error ? strerror(error) : NULL;
}

bool libraries_probe(struct target *target, struct kernel *kernel, bool late)
{
    FOR_EACH_VALUE (struct mapping, mapping, target->mappings) {
        struct module *module = mapping->module;
        const struct probed_api *probed = module->examined ? NULL : probed_by(module);
        if (!probed)
            continue;
        module->examined = true;
        bool is_runtime = probed->runtime_library && library_is_named(module->path, probed->runtime_library);
        const char *failure = probe(kernel, module);
        g_autofree char *text =
            failure ? g_strdup_printf("cannot probe %s: %s", module->path, failure)
                    : g_strdup_printf("%s was loaded after the attach, and its first calls may be unseen",
                                      module->path);
        /* Whatever a runtime allocates also passes through the driver. */
        if (late)
            recorder_notice(!is_runtime, text);
        else if (failure)
            return !complain("%s", text);
    }
    return true;
}

/* Returns what to tell the user if the module makes calls that attach cannot see, or NULL. */
static const char *blind_spot_in(const struct module *module)
{
    if (is_of_unfollowed_api(module))
        return "the process uses a GPU API that attach cannot follow; `gputrace run` can";
    for (const struct api *const *api = apis; *api; api++) {
        const struct probed_api *probed = probed_api_of(*api);
        for (const struct blind_spot *spot = probed ? probed->blind_spots : NULL; spot && spot->library;
             spot++)
            if (library_is_named(module->path, spot->library))
                return spot->notice;
    }
    return NULL;
}

void libraries_note_limits(const struct target *target)
{
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    bool program_is_elsewhere = false;

    FOR_EACH_VALUE (const struct mapping, mapping, target->mappings) {
        const char *notice = blind_spot_in(mapping->module);
        if (notice && g_hash_table_add(told, (gpointer)notice))
            recorder_notice(true, notice);
        program_is_elsewhere |= mapping->module->is_program && mapping->module->is_elsewhere;
    }
    if (program_is_elsewhere) {
        g_autofree char *text =
            g_strdup_printf("the program is in a container or has been replaced on disk; "
                            "for its symbols, try gputrace-report --sysroot /proc/%d/root",
                            target->pid);
        recorder_notice(false, text);
    }
}

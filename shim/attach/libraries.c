#include "attach/libraries.h"

#include "attach/signatures.h"
#include "cli/cli.h"
#include "record/recorder.h"

#define FOR_EACH_VALUE(type, element, array)                                                                 \
    for (type *element = (type *)(array)->data; element < (type *)(array)->data + (array)->len; element++)

struct sites {
    uint64_t offsets[FUNCTION_COUNT], cookies[FUNCTION_COUNT];
    unsigned count;
};

/* Python wheels carry copies with a hash in the name, as in libOpenCL-cf4d6695.so.1. */
static bool is_named(const struct module *module, const char *stem)
{
    const char *name = strrchr(module->path, '/') + 1;

    return g_str_has_prefix(name, stem) && (name[strlen(stem)] == '.' || name[strlen(stem)] == '-');
}

/* Of OpenCL only the loader: a vendor's library may call its own exports, which the program did not. */
static bool is_gpu_library(const struct module *module)
{
    return is_named(module, "libcuda") || is_named(module, "libcudart") || is_named(module, "libOpenCL");
}

bool libraries_present(const struct target *target)
{
    FOR_EACH_VALUE (const struct mapping, mapping, target->mappings)
        if (is_gpu_library(mapping->module))
            return true;
    return !complain("process %d has loaded no GPU library (libcuda, libcudart or libOpenCL); attach once it "
                     "has, or to the child that does the GPU work",
                     target->pid);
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
    if (offset && sites->count < FUNCTION_COUNT) {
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
            if (function < FUNCTION_COUNT && symbol.st_shndx != SHN_UNDEF &&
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
        if (module->examined || !is_gpu_library(module))
            continue;
        module->examined = true;
        const char *failure = probe(kernel, module);
        g_autofree char *text =
            failure ? g_strdup_printf("cannot probe %s: %s", module->path, failure)
                    : g_strdup_printf("%s was loaded after the attach, and its first calls may be unseen",
                                      module->path);
        /* Whatever a runtime allocates also passes through the driver. */
        if (late)
            recorder_notice(!is_named(module, "libcudart"), text);
        else if (failure)
            return !complain("%s", text);
    }
    return true;
}

void libraries_note_limits(const struct target *target)
{
    bool has_unified_memory = false, program_is_elsewhere = false;

    FOR_EACH_VALUE (const struct mapping, mapping, target->mappings) {
        has_unified_memory |=
            is_named(mapping->module, "libigdrcl") || is_named(mapping->module, "libintelocl");
        program_is_elsewhere |= mapping->module->is_program && mapping->module->is_elsewhere;
    }
    if (has_unified_memory)
        recorder_notice(true, "Intel's unified memory calls bypass the OpenCL loader, so attach does not see "
                              "them; `gputrace run` does");
    if (program_is_elsewhere) {
        g_autofree char *text =
            g_strdup_printf("the program is in a container or has been replaced on disk; "
                            "for its symbols, try gputrace-report --sysroot /proc/%d/root",
                            target->pid);
        recorder_notice(false, text);
    }
}

#include "symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "read/files.h"
#include "symbols/names.h"
#include "symbols/symbol_table.h"

struct binary {
    struct job *job;
    Dwfl *session;
    Dwfl_Module *module;
    Dwfl_Callbacks callbacks;
    struct symbol_table *symbol_table;
    char *debug_folders;
    GElf_Addr bias;
    bool has_go;
};

static bool has_build_id(int descriptor, const char *wanted)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    g_autoptr(GString) hex = g_string_new("");

    for (ssize_t i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", ((const uint8_t *)bytes)[i]);
    elf_end(elf);
    return strcmp(hex->str, wanted) == 0;
}

/* Copies and archives round a file's time to the second. */
static bool is_same_build(int descriptor, const struct place *module)
{
    struct stat status;

    return has_build_id(descriptor, module->build_id) &&
           (*module->build_id ||
            (fstat(descriptor, &status) == 0 && (uint64_t)status.st_size == module->size &&
             ((uint64_t)status.st_mtim.tv_sec == module->modified / 1000000000 &&
              (!status.st_mtim.tv_nsec ||
               (uint64_t)status.st_mtim.tv_nsec == module->modified % 1000000000))));
}

static void report_file(struct binary *binary, const struct place *module, const char *path, bool *rebuilt)
{
    int descriptor = binary->module ? -1 : open_regular_file(path);

    if (descriptor < 0)
        return;
    if (is_same_build(descriptor, module))
        binary->module = dwfl_report_elf(binary->session, module->path, path, descriptor, 0, true);
    else
        *rebuilt = true;
    if (!binary->module)
        close(descriptor);
}

/* A debug file alone has the names and lines; libdw asks debuginfod for the binary if that is set up. */
static void report_by_build_id(struct binary *binary, const struct place *module, const char *sysroot)
{
    g_autoptr(GByteArray) id = g_byte_array_new();
    const char *roots[] = {sysroot ?: "", ""};
    bool ignored;

    for (const char *hex = module->build_id; hex[0] && hex[1]; hex += 2)
        g_byte_array_append(
            id, &(guint8){(guint8)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]))}, 1);
    for (size_t i = 0; id->len > 1 && i < G_N_ELEMENTS(roots); i++) {
        g_autofree char *path = g_strdup_printf("%s/usr/lib/debug/.build-id/%.2s/%s.debug", roots[i],
                                                module->build_id, module->build_id + 2);
        report_file(binary, module, path, &ignored);
    }
    if (binary->module || id->len < 2 || id->len > 64)
        return;
    binary->module = dwfl_report_module(binary->session, "remote", 0, 1ULL << 47);
    if (binary->module)
        dwfl_module_report_build_id(binary->module, id->data, (size_t)id->len, 0);
}

/* The C library's debug file is large, and its frames are never the ones that matter. */
static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                         const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static bool has_section(Elf *elf, const char *wanted)
{
    size_t names;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && g_strcmp0(elf_strptr(elf, names, header.sh_name), wanted) == 0)
            return true;
    return false;
}

struct binary *binary_open(struct job *job, const struct place *module, const char *sysroot)
{
    struct binary *binary = g_new0(struct binary, 1);
    g_autofree char *name = g_path_get_basename(module->path);
    bool rebuilt = false, is_libc = g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "ld-linux");

    elf_version(EV_CURRENT);
    binary->job = job;
    binary->debug_folders = g_strdup_printf(":.debug:%s/usr/lib/debug:/usr/lib/debug", sysroot ?: "");
    binary->callbacks =
        (Dwfl_Callbacks){.find_elf = dwfl_build_id_find_elf,
                         .find_debuginfo = is_libc ? no_debug_file : dwfl_standard_find_debuginfo,
                         .debuginfo_path = &binary->debug_folders};
    binary->session = dwfl_begin(&binary->callbacks);
    if (sysroot) {
        g_autofree char *below = g_build_filename(sysroot, module->path, NULL),
                        *flat = g_build_filename(sysroot, name, NULL);
        report_file(binary, module, below, &rebuilt);
        report_file(binary, module, flat, &rebuilt);
    }
    report_file(binary, module, module->path, &rebuilt);
    report_by_build_id(binary, module, sysroot);
    dwfl_report_end(binary->session, NULL, NULL);
    Elf *elf = binary->module ? dwfl_module_getelf(binary->module, &binary->bias) : NULL;
    if (elf) {
        binary->has_go = has_section(elf, ".go.buildinfo");
        binary->symbol_table = symbol_table_new(binary->module);
        return binary;
    }
    if (strchr(module->path, '/'))
        job_warn(job,
                 "%s %s, so its frames show only offsets; --sysroot names a folder with the files that ran",
                 module->path, rebuilt ? "has been rebuilt or replaced since the run" : "is missing");
    binary_close(binary);
    return NULL;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    symbol_table_free(binary->symbol_table);
    dwfl_end(binary->session);
    g_free(binary->debug_folders);
    g_free(binary);
}

static const char *attribute_text(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static void set_file(struct binary *binary, struct packed_symbol *symbol, Dwarf_Die *unit, const char *file,
                     int line)
{
    const char *folder = attribute_text(unit, DW_AT_comp_dir) ?: "";

    if (!file || line <= 0)
        return;
    bool anchored = g_path_is_absolute(file) || g_path_is_absolute(folder);
    g_autofree char *path =
        anchored ? g_canonicalize_filename(file, g_path_is_absolute(folder) ? folder : "/") : g_strdup(file);
    size_t length = strlen(folder);
    const char *shown =
        length > 1 && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : path;

    symbol->file = job_string(binary->job, shown, strlen(shown));
    symbol->path = job_string(binary->job, path, strlen(path));
    symbol->line = (unsigned)line;
}

static void set_call_site(struct binary *binary, struct packed_symbol *symbol, Dwarf_Die *unit,
                          Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        set_file(binary, symbol, unit, dwarf_filesrc(files, file, NULL, NULL), (int)line);
}

/* Clang writes no address index, and libdw then needs the units searched. */
static Dwarf_Die *find_unit(struct binary *binary, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(binary->module, address, bias);

    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(binary->module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

/* Collects the functions around `address`, outermost first. dwarf_getscopes() misses those whose code is
 * described inside a namespace, a class or another function, as lambdas are. */
static bool find_functions(Dwarf_Die *parent, Dwarf_Addr address, GArray *functions, unsigned depth)
{
    enum {
        DEEPEST = 200
    };
    Dwarf_Die entry;

    for (int end = depth < DEEPEST ? dwarf_child(parent, &entry) : 1; !end;
         end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        bool is_code = is_function || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                       tag == DW_TAG_catch_block;

        if (is_code && dwarf_haspc(&entry, address) > 0) {
            if (is_function)
                g_array_append_val(functions, entry);
            find_functions(&entry, address, functions, depth + 1);
            return true;
        }
        if (!functions->len &&
            (is_code || tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
             tag == DW_TAG_class_type) &&
            find_functions(&entry, address, functions, depth + 1))
            return true;
    }
    return false;
}

/* Without debug information, C that is linked with Go cannot be told from it, and keeps its suffixes. */
static const char *name_in(struct binary *binary, Dwarf_Die *unit, const char *symbol)
{
    bool is_go = unit ? dwarf_srclang(unit) == DW_LANG_Go : binary->has_go && symbol && !is_mangled(symbol);

    return is_go ? go_function_name(binary->job, symbol) : function_name(binary->job, symbol);
}

void binary_resolve(struct binary *binary, uint64_t offset, GArray *symbols)
{
    Dwarf_Addr address = offset + binary->bias, bias = 0;
    Dwarf_Die *unit = find_unit(binary, address, &bias);
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(Dwarf_Die));
    struct packed_symbol symbol = {0};

    if (unit) {
        Dwarf_Line *row = dwarf_getsrc_die(unit, address - bias);
        int line = 0;
        if (row && dwarf_lineno(row, &line) == 0)
            set_file(binary, &symbol, unit, dwarf_linesrc(row, NULL, NULL), line);
        find_functions(unit, address - bias, functions, 0);
    }
    for (guint i = functions->len; i-- > 1;) {
        Dwarf_Die *inlined = &g_array_index(functions, Dwarf_Die, i);
        symbol.function = name_in(
            binary, unit, attribute_text(inlined, DW_AT_linkage_name) ?: attribute_text(inlined, DW_AT_name));
        g_array_append_val(symbols, symbol);
        symbol = (struct packed_symbol){0};
        set_call_site(binary, &symbol, unit, inlined);
    }
    const char *name = symbol_table_find(binary->symbol_table, address);
    /* The linker may have folded identical functions, so the debug entry's name comes first, unless the
     * symbol table has the fuller C++ or Rust one. */
    if (functions->len) {
        Dwarf_Die *outermost = &g_array_index(functions, Dwarf_Die, 0);
        if (!name || !is_mangled(name))
            name = attribute_text(outermost, DW_AT_name) ?: name;
        name = attribute_text(outermost, DW_AT_linkage_name) ?: name;
    }
    symbol.function = name_in(binary, unit, name);
    g_array_append_val(symbols, symbol);
}

/* pprof's profile.proto. It needs only numbers and nested messages, which is too little for a library. */
#include <zlib.h>

#include "render/export.h"
#include "render/prose.h"
#include "text/progress.h"

enum wire_type {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
};

/* The fields' numbers, message by message. */
// clang-format off
enum {
    PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING,
    PROFILE_TIME = 9, PROFILE_DEFAULT_SAMPLE_TYPE = 14,
    SAMPLE_LOCATION = 1, SAMPLE_VALUE, SAMPLE_LABEL,
    MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES,
    LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4,
    FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4,
};
// clang-format on

static const struct sample_type {
    const char *objects, *space;
    enum measure measure;
} sample_types[] = {{"alloc_objects", "alloc_space", MEASURE_ALLOCATED},
                    {"inuse_objects", "inuse_space", MEASURE_LIVE},
                    {"peak_objects", "peak_space", MEASURE_PEAK},
                    {"pooled_objects", "pooled_space", MEASURE_POOLED}};

/* The fields of a message may come in any order, so each string and location is written where it is first
 * needed. */
struct profile {
    GString *bytes;
    GHashTable *strings, *functions, *locations;
};

static void append_varint(GString *message, uint64_t value)
{
    uint8_t bytes[10];

    g_string_append_len(message, (const char *)bytes, put_varint(bytes, value) - bytes);
}

static void put_number(GString *message, unsigned field, uint64_t value)
{
    append_varint(message, field << 3 | WIRE_NUMBER);
    append_varint(message, value);
}

static void put_bytes(GString *message, unsigned field, const GString *bytes)
{
    append_varint(message, field << 3 | WIRE_BYTES);
    append_varint(message, bytes->len);
    g_string_append_len(message, bytes->str, (gssize)bytes->len);
}

static uint32_t string_id(struct profile *profile, const char *text)
{
    gpointer id;

    if (!g_hash_table_lookup_extended(profile->strings, text, NULL, &id)) {
        g_autoptr(GString) safe = g_string_new("");
        id = GUINT_TO_POINTER(g_hash_table_size(profile->strings));
        g_hash_table_insert(profile->strings, g_strdup(text), id);
        say(safe, "%s", text);
        put_bytes(profile->bytes, PROFILE_STRING, safe);
    }
    return GPOINTER_TO_UINT(id);
}

/* A ValueType, a Label or a Line: in each, fields 1 and 2 are numbers. */
static void put_pair(GString *message, unsigned field, uint64_t first, uint64_t second)
{
    g_autoptr(GString) pair = g_string_new("");

    put_number(pair, 1, first);
    put_number(pair, 2, second);
    put_bytes(message, field, pair);
}

static void put_strings(struct profile *profile, GString *message, unsigned field, const char *first,
                        const char *second)
{
    uint32_t first_id = string_id(profile, first);

    put_pair(message, field, first_id, string_id(profile, second));
}

/* Ids count from 1. True if this one is new. */
static bool take_id(GHashTable *ids, gpointer key, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, key));
    if (*id)
        return false;
    *id = g_hash_table_size(ids) + 1;
    return g_hash_table_insert(ids, key, GUINT_TO_POINTER(*id));
}

static uint32_t location_id(struct profile *profile, const char *name, const char *file, unsigned line)
{
    uint32_t name_id = string_id(profile, name), file_id = string_id(profile, file), function, location;

    if (take_id(profile->functions, pair_key(name_id, file_id), &function)) {
        g_autoptr(GString) message = g_string_new("");
        put_number(message, FUNCTION_ID, function);
        put_number(message, FUNCTION_NAME, name_id);
        put_number(message, FUNCTION_FILE, file_id);
        put_bytes(profile->bytes, PROFILE_FUNCTION, message);
    }
    if (take_id(profile->locations, pair_key(function, line), &location)) {
        g_autoptr(GString) message = g_string_new("");
        put_number(message, LOCATION_ID, location);
        put_number(message, LOCATION_MAPPING, 1);
        put_pair(message, LOCATION_LINE, function, line);
        put_bytes(profile->bytes, PROFILE_LOCATION, message);
    }
    return location;
}

/* The API's function is a label, not a frame, so that `top` lists the callers as it does for Go's heap. */
static void put_sample(struct profile *profile, struct analysis *analysis, const struct usage *usage)
{
    const struct site *site = usage->site;
    const GArray *frames = symbols_of(analysis->symbols, site->stack);
    g_autofree char *pid = g_strdup_printf("%u", site->process->process->pid);
    g_autoptr(GString) sample = g_string_new("");

    if (!frames->len)
        put_number(sample, SAMPLE_LOCATION, location_id(profile, "an unknown place", "", 0));
    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        g_autofree char *location = symbol_location(symbol);
        put_number(sample, SAMPLE_LOCATION,
                   location_id(profile, symbol->function ?: location, symbol->path ?: symbol->file ?: "",
                               symbol->line));
    }
    for (const struct sample_type *type = sample_types; type < sample_types + G_N_ELEMENTS(sample_types);
         type++) {
        put_number(sample, SAMPLE_VALUE, usage->blocks[type->measure]);
        put_number(sample, SAMPLE_VALUE, usage->bytes[type->measure]);
    }
    put_strings(profile, sample, SAMPLE_LABEL, "device",
                site->on_device ? job_device(analysis->job, site->device)->label : "host");
    put_strings(profile, sample, SAMPLE_LABEL, "call", job_call(analysis->job, site->call)->name);
    put_strings(profile, sample, SAMPLE_LABEL, "pid", pid);
    if (site->heap)
        put_strings(profile, sample, SAMPLE_LABEL, "pool", site_pool(site));
    if (site->tenant)
        put_strings(profile, sample, SAMPLE_LABEL, "idle_in_pool", site_idle_in(site));
    put_bytes(profile->bytes, PROFILE_SAMPLE, sample);
}

/* One mapping that says it has all its names keeps pprof from looking for binaries. */
static void put_mapping(struct profile *profile, const struct process *process)
{
    g_autoptr(GString) mapping = g_string_new("");

    put_number(mapping, MAPPING_ID, 1);
    put_number(mapping, MAPPING_FILE,
               string_id(profile, process->argv->len ? process->argv->pdata[0] : process->trace_path));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
        put_number(mapping, field, true);
    put_bytes(profile->bytes, PROFILE_MAPPING, mapping);
}

/* The format requires gzip on disk, and some of its readers accept nothing else. */
static void write_gzipped(FILE *out, const GString *bytes)
{
    enum {
        WITH_GZIP_HEADER = 16,
        DEFAULT_MEMORY_LEVEL = 8,
    };
    z_stream stream = {.next_in = (Bytef *)bytes->str, .avail_in = (uInt)bytes->len};
    Bytef piece[16384];

    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    for (int result = Z_OK; result == Z_OK;) {
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        result = deflate(&stream, Z_FINISH);
        fwrite(piece, 1, sizeof piece - stream.avail_out, out);
    }
    deflateEnd(&stream);
}

void export_pprof(FILE *out, struct analysis *analysis)
{
    g_autoptr(GArray) usages = usage_collect(analysis->model);
    g_autoptr(GString) bytes = g_string_new("");
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          functions = g_hash_table_new(hash_pair, NULL),
                          locations = g_hash_table_new(hash_pair, NULL);
    struct profile profile = {bytes, strings, functions, locations};

    string_id(&profile, "");
    for (const struct sample_type *type = sample_types; type < sample_types + G_N_ELEMENTS(sample_types);
         type++) {
        put_strings(&profile, bytes, PROFILE_SAMPLE_TYPE, type->objects, "count");
        put_strings(&profile, bytes, PROFILE_SAMPLE_TYPE, type->space, "bytes");
    }
    put_number(bytes, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(&profile, "inuse_space"));
    put_number(bytes, PROFILE_TIME, analysis->job->began_wall);
    put_mapping(&profile, analysis->job->processes->pdata[0]);
    for (guint i = 0; i < usages->len; i++) {
        progress_show_writing(out, i, usages->len);
        put_sample(&profile, analysis, &g_array_index(usages, struct usage, i));
    }
    write_gzipped(out, bytes);
}

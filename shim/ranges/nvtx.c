/* NVTX lives inside each library that uses it. At its first call it opens the tool that a variable names, and
 * lets that fill in its table of functions. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <wchar.h>

#include "loaded/symbols.h"
#include "ranges/injection.h"
#include "ranges/nvtx_types.h"
#include "ranges/ranges.h"
#include "record/run.h"

enum {
    LAST_CHARACTER = 0x10ffff,
    LONGEST_UTF8 = 4,
};

/* libc's conversion depends on the program's locale. */
static char *put_utf8(char *out, uint32_t character)
{
    static const uint8_t leads[LONGEST_UTF8] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    *out++ = (char)(leads[following] | character >> 6 * following);
    while (following--)
        *out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return out;
}

static __attribute__((noinline)) struct range_name *wide_name(const wchar_t *text)
{
    char bytes[LONGEST_RANGE_NAME], *out = bytes;

    for (; text && *text && out + LONGEST_UTF8 < bytes + sizeof bytes; text++)
        out = put_utf8(out, (uint32_t)*text <= LAST_CHARACTER ? (uint32_t)*text : '?');
    *out = '\0';
    return range_name_of(bytes);
}

static struct range_name *name_in(const struct nvtx_attributes *attributes)
{
    if (!attributes || attributes->size < sizeof *attributes || !attributes->message)
        return range_name_of(NULL);
    if (attributes->message_type == MESSAGE_REGISTERED)
        return attributes->message;
    if (attributes->message_type == MESSAGE_WIDE)
        return wide_name(attributes->message);
    return range_name_of(attributes->message_type == MESSAGE_NARROW ? attributes->message : NULL);
}

static struct range_key stack_of(const void *domain)
{
    return (struct range_key){(uintptr_t)domain ?: STACK_OF_NVTX, false};
}

static int push(const void *domain, struct range_name *name)
{
    range_begin(stack_of(domain), name);
    return DEPTH_NOT_TRACKED;
}

static int domain_pop(const void *domain)
{
    range_end(stack_of(domain));
    return DEPTH_NOT_TRACKED;
}

static uint64_t start(struct range_name *name)
{
    static uint64_t last_id;
    uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);

    range_begin((struct range_key){NVTX_ID_BIT | id, true}, name);
    return id;
}

static void end(uint64_t id)
{
    if (id)
        range_end((struct range_key){NVTX_ID_BIT | id, true});
}

// clang-format off
static int push_a(const char *text) { return push(NULL, range_name_of(text)); }
static int push_w(const wchar_t *text) { return push(NULL, wide_name(text)); }
static int push_ex(const struct nvtx_attributes *attributes) { return push(NULL, name_in(attributes)); }
static int pop(void) { return domain_pop(NULL); }
static uint64_t start_a(const char *text) { return start(range_name_of(text)); }
static uint64_t start_w(const wchar_t *text) { return start(wide_name(text)); }
static uint64_t start_ex(const struct nvtx_attributes *attributes) { return start(name_in(attributes)); }
// clang-format on

static int domain_push_ex(const void *domain, const struct nvtx_attributes *attributes)
{
    return push(domain, name_in(attributes));
}

static uint64_t domain_start_ex(const void *domain, const struct nvtx_attributes *attributes)
{
    (void)domain;
    return start_ex(attributes);
}

static void domain_end(const void *domain, uint64_t id)
{
    (void)domain;
    end(id);
}

/* Only its schema says where a payload has a name, so these ranges have none. They are followed all the same,
 * since the plain functions may end them. */
static int payload_push(const void *domain, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    return push(domain, range_name_of(NULL));
}

static int payload_pop(const void *domain, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    return domain_pop(domain);
}

static uint64_t payload_start(const void *domain, const void *payloads, size_t count)
{
    (void)domain, (void)payloads, (void)count;
    return start(range_name_of(NULL));
}

static void payload_end(const void *domain, uint64_t id, const void *payloads, size_t count)
{
    (void)payloads, (void)count;
    domain_end(domain, id);
}

static void *register_a(const void *domain, const char *text)
{
    (void)domain;
    return range_name_of(text);
}

static void *register_w(const void *domain, const wchar_t *text)
{
    (void)domain;
    return wide_name(text);
}

/* TensorFlow and JAX take a handle for this domain as a sign that Nsight is attached. They would then
 * describe every operation to us, and no longer to their own profiler. */
static void *create_domain_a(const char *name)
{
    return name && strcmp(name, "TSL") == 0 ? NULL : range_name_of(name);
}

/* Each library's table is filled in once, so it is code here, and nothing for every process to relocate. */
static void fill_core(nvtx_function **table)
{
    *table[CORE_START_EX] = (nvtx_function)start_ex;
    *table[CORE_START_A] = (nvtx_function)start_a;
    *table[CORE_START_W] = (nvtx_function)start_w;
    *table[CORE_END] = (nvtx_function)end;
    *table[CORE_PUSH_EX] = (nvtx_function)push_ex;
    *table[CORE_PUSH_A] = (nvtx_function)push_a;
    *table[CORE_PUSH_W] = (nvtx_function)push_w;
    *table[CORE_POP] = (nvtx_function)pop;
}

static void fill_domains(nvtx_function **table)
{
    *table[DOMAIN_START_EX] = (nvtx_function)domain_start_ex;
    *table[DOMAIN_END] = (nvtx_function)domain_end;
    *table[DOMAIN_PUSH_EX] = (nvtx_function)domain_push_ex;
    *table[DOMAIN_POP] = (nvtx_function)domain_pop;
    *table[DOMAIN_REGISTER_A] = (nvtx_function)register_a;
    *table[DOMAIN_REGISTER_W] = (nvtx_function)register_w;
    *table[DOMAIN_CREATE_A] = (nvtx_function)create_domain_a;
    *table[DOMAIN_CREATE_W] = (nvtx_function)wide_name;
}

/* A child may inherit the variable without LD_PRELOAD, and find an installed shim. That then comes after
 * libc, and would never see a GPU call. */
static bool is_preloaded(void)
{
    return find_after_shim("getauxval", NULL);
}

/* Returns 0 to decline, and NVTX then does nothing, as it does without a tool. */
__attribute__((visibility("default"))) int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t id))
{
    const struct nvtx_callbacks *callbacks = get_table ? get_table(TABLE_OF_CALLBACKS) : NULL;
    nvtx_function **table;
    unsigned highest;

    if (!callbacks || callbacks->size < sizeof *callbacks || !ranges_are_followed() || !is_preloaded() ||
        !callbacks->get_module(MODULE_CORE, &table, &highest) || highest < CORE_POP)
        return 0;
    fill_core(table);
    if (callbacks->get_module(MODULE_DOMAINS, &table, &highest) && highest >= DOMAIN_CREATE_W)
        fill_domains(table);
    return 1;
}

/* NCCL pushes some ranges with a plain function, and pops them with this extension's. Returns 0 to
 * decline, as for every other extension. */
__attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(struct nvtx_extension *extension)
{
    if (!extension || extension->size < sizeof *extension || extension->id != EXTENSION_OF_PAYLOADS ||
        !extension->segment_count || extension->segments->function_count <= PAYLOAD_END ||
        !ranges_are_followed() || !is_preloaded())
        return 0;
    nvtx_function *functions = extension->segments->functions;
    functions[PAYLOAD_PUSH] = (nvtx_function)payload_push;
    functions[PAYLOAD_POP] = (nvtx_function)payload_pop;
    functions[PAYLOAD_START] = (nvtx_function)payload_start;
    functions[PAYLOAD_END] = (nvtx_function)payload_end;
    return 1;
}

__attribute__((constructor)) static void offer_to_nvtx(void)
{
    static char variable[] = NVTX_VARIABLE "=" SHIM_SONAME;
    int error = errno;

    if (!getauxval(AT_SECURE) && !getenv(NVTX_VARIABLE) && ranges_are_followed())
        export_variable(variable);
    errno = error;
}

#include "attach/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "attach/signatures.h"
#include "cli/cli.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
    BATCH_RECORDS = 4096,
    WAKE_AT_FRACTION = 8,
    /* BPF_TRACE_UPROBE_MULTI and BPF_F_UPROBE_MULTI_RETURN of Linux 6.6, which older headers lack. */
    ATTACH_MANY_UPROBES = 48,
    MANY_UPROBES_RETURN = 1,
};

/* BPF_LINK_CREATE's part of union bpf_attr, for the same. */
struct many_uprobes {
    uint32_t program, target, attach_type, link_flags;
    uint64_t path, offsets, counter_offsets, cookies;
    uint32_t count, flags, pid, padding;
};

struct kernel {
    struct bpf_object *object;
    struct bpf_program *begins, *returns;
    struct ring_buffer *buffer;
    struct probe_state *state;
    record_handler *handler;
    GPtrArray *links;
    GArray *link_descriptors;
    bool has_many_uprobes;
    unsigned batch_left;
};

extern const char probes_object[], probes_object_end[];

static int link_many(const struct many_uprobes *request)
{
    long link = syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof *request);

    return link < 0 ? -errno : (int)link;
}

/* One link for a whole library comes off at once, where single probes take a grace period each. The first
 * kernels to have such links followed only one thread of a process; those that are mended refuse a negative
 * pid before they look at the file. */
static bool can_link_many(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (int)ATTACH_MANY_UPROBES);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), &options);
    uint64_t offset = 0;

    if (program < 0)
        return false;
    struct many_uprobes request = {.program = (uint32_t)program,
                                   .attach_type = ATTACH_MANY_UPROBES,
                                   .path = (uintptr_t) "/",
                                   .offsets = (uintptr_t)&offset,
                                   .count = 1};
    bool known = link_many(&request) == -EBADF;
    request.pid = (uint32_t)-1;
    bool mended = link_many(&request) == -EINVAL;
    close(program);
    return known && mended;
}

static int keep_link(struct kernel *kernel, struct bpf_link *link)
{
    if (!link)
        return -errno;
    g_ptr_array_add(kernel->links, link);
    return 0;
}

static int probe_with(struct kernel *kernel, struct bpf_program *program, const char *path,
                      const uint64_t *offsets, const uint64_t *cookies, unsigned count)
{
    bool at_return = program == kernel->returns;
    int result = 0;

    if (kernel->has_many_uprobes) {
        result = link_many(&(struct many_uprobes){.program = (uint32_t)bpf_program__fd(program),
                                                  .attach_type = ATTACH_MANY_UPROBES,
                                                  .path = (uintptr_t)path,
                                                  .offsets = (uintptr_t)offsets,
                                                  .cookies = (uintptr_t)cookies,
                                                  .count = count,
                                                  .flags = at_return ? MANY_UPROBES_RETURN : 0,
                                                  .pid = kernel->state->pid});
        if (result >= 0)
            g_array_append_val(kernel->link_descriptors, result);
        return MIN(result, 0);
    }
    for (unsigned i = 0; i < count && !result; i++) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookies[i], .retprobe = at_return);
        result = keep_link(kernel, bpf_program__attach_uprobe_opts(program, (pid_t)kernel->state->pid, path,
                                                                   offsets[i], &options));
    }
    return result;
}

/* Returns first: a return with no entry is ignored, while an entry with no return would stay open. */
int kernel_probe(struct kernel *kernel, int file, const uint64_t *offsets, const uint64_t *cookies,
                 unsigned count)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);

    return probe_with(kernel, kernel->returns, path, offsets, cookies, count)
               ?: probe_with(kernel, kernel->begins, path, offsets, cookies, count);
}

/* A busy target can keep the buffer from ever being empty, and signals and the clock need their turn. */
static int take_record(void *argument, void *record, size_t size)
{
    struct kernel *kernel = argument;

    (void)size;
    kernel->handler(record);
    return --kernel->batch_left ? 0 : -EAGAIN;
}

static int load(struct kernel *kernel, size_t buffer_bytes)
{
    kernel->object = bpf_object__open_mem(probes_object, (size_t)(probes_object_end - probes_object), NULL);
    if (!kernel->object)
        return -errno;
    kernel->begins = bpf_object__find_program_by_name(kernel->object, "call_begins");
    kernel->returns = bpf_object__find_program_by_name(kernel->object, "call_returns");
    kernel->has_many_uprobes = !getenv("GPUTRACE_SINGLE_PROBES") && can_link_many();
    if (kernel->has_many_uprobes) {
        bpf_program__set_expected_attach_type(kernel->begins, (int)ATTACH_MANY_UPROBES);
        bpf_program__set_expected_attach_type(kernel->returns, (int)ATTACH_MANY_UPROBES);
    }
    bpf_map__set_max_entries(bpf_object__find_map_by_name(kernel->object, "records"), (uint32_t)buffer_bytes);
    return bpf_object__load(kernel->object);
}

static int map_named(const struct kernel *kernel, const char *name)
{
    return bpf_object__find_map_fd_by_name(kernel->object, name);
}

static int share(struct kernel *kernel, pid_t pid, size_t buffer_bytes)
{
    struct stat namespace;

    if (stat("/proc/self/ns/pid", &namespace))
        return -errno;
    void *state = mmap(NULL, sizeof *kernel->state, PROT_READ | PROT_WRITE, MAP_SHARED,
                       map_named(kernel, "shared_state"), 0);
    if (state == MAP_FAILED)
        return -errno;
    kernel->state = state;
    *kernel->state = (struct probe_state){.wake_at_bytes = buffer_bytes / WAKE_AT_FRACTION,
                                          .namespace_inode = (uint32_t) namespace.st_ino,
                                          .pid = (uint32_t)pid};
    for (uint32_t function = 0; function < function_count(); function++)
        if (bpf_map_update_elem(map_named(kernel, "plans"), &function, &signature_of(function)->plan,
                                BPF_ANY))
            return -errno;
    kernel->buffer = ring_buffer__new(map_named(kernel, "records"), take_record, kernel, NULL);
    if (!kernel->buffer)
        return -errno;
    /* Only for the probes' own wake-up: coming back for every record would keep a core busy. */
    struct epoll_event wake_up = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(kernel_descriptor(kernel), EPOLL_CTL_MOD, map_named(kernel, "records"), &wake_up)
               ? -errno
               : 0;
}

static int follow(struct kernel *kernel, const char *program)
{
    return keep_link(kernel, bpf_program__attach(bpf_object__find_program_by_name(kernel->object, program)));
}

static void explain(int error)
{
    if (error == EPERM)
        complain("not allowed to load BPF programs; run as root, or with CAP_BPF, CAP_PERFMON and "
                 "CAP_SYS_PTRACE (in a container, --privileged)");
    else if (error == ENOMEM)
        complain("the kernel has no memory for the probes' buffer; give a smaller --buffer");
    else
        complain("the kernel refuses the BPF probes (%s); attach needs Linux 5.15 or later with "
                 "CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS, and GPUTRACE_DEBUG=1 shows libbpf's log",
                 strerror(error));
}

struct kernel *kernel_open(pid_t pid, size_t buffer_bytes, record_handler *handler)
{
    if (access(KERNEL_TYPES, F_OK)) {
        complain("this kernel has no BTF (" KERNEL_TYPES "); boot one built with CONFIG_DEBUG_INFO_BTF, or "
                 "restart the program under `gputrace run`");
        return NULL;
    }
    if (!getenv("GPUTRACE_DEBUG"))
        libbpf_set_print(NULL);
    struct kernel *kernel = g_new(struct kernel, 1);
    *kernel = (struct kernel){.handler = handler,
                              .links = g_ptr_array_new(),
                              .link_descriptors = g_array_new(false, false, sizeof(int))};
    int result = load(kernel, buffer_bytes) ?: share(kernel, pid, buffer_bytes);
    result = result ?: follow(kernel, "thread_ends") ?: follow(kernel, "program_is_replaced");
    if (result == 0)
        return kernel;
    explain(-result);
    kernel_close(kernel);
    return NULL;
}

void kernel_close(struct kernel *kernel)
{
    for (unsigned i = 0; i < kernel->link_descriptors->len; i++)
        close(g_array_index(kernel->link_descriptors, int, i));
    for (unsigned i = 0; i < kernel->links->len; i++)
        bpf_link__destroy(kernel->links->pdata[i]);
    g_array_unref(kernel->link_descriptors);
    g_ptr_array_unref(kernel->links);
    if (kernel->state)
        munmap(kernel->state, sizeof *kernel->state);
    ring_buffer__free(kernel->buffer);
    bpf_object__close(kernel->object);
    g_free(kernel);
}

void kernel_set_recording(struct kernel *kernel, bool recording)
{
    __atomic_store_n(&kernel->state->recording, recording, __ATOMIC_SEQ_CST);
}

/* The probes take the type of code objects as the sign that the rest is there. */
void kernel_follow_python(struct kernel *kernel, struct python_plan plan)
{
    uint64_t code_type = plan.code_type;

    plan.code_type = 0;
    kernel->state->python = plan;
    __atomic_store_n(&kernel->state->python.code_type, code_type, __ATOMIC_SEQ_CST);
}

uint64_t kernel_lost(const struct kernel *kernel)
{
    return __atomic_load_n(&kernel->state->lost, __ATOMIC_RELAXED);
}

int kernel_descriptor(const struct kernel *kernel)
{
    return ring_buffer__epoll_fd(kernel->buffer);
}

bool kernel_read(struct kernel *kernel)
{
    epoll_wait(kernel_descriptor(kernel), &(struct epoll_event){0}, 1, 0);
    kernel->batch_left = BATCH_RECORDS;
    return ring_buffer__consume(kernel->buffer) == -EAGAIN;
}

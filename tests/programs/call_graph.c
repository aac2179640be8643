/* call_graph SEED WALKS [fibers | PLUGIN]. Takes random paths through frames that are hard to tell apart, and
 * prints for each allocation its size and the return addresses that libc's unwinder finds in this program.
 * The walks can run on fibers, or while another thread loads, uses and unloads a plugin. */
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "blocks.h"

/* Made by the linker. */
extern const char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)

struct path {
    unsigned steps_left;
    uint64_t choices;
};

static uint64_t last_size;
static __thread struct path interrupted;

static void step(struct path path);

FRAME void leaf(void)
{
    void *addresses[128];
    char line[2048];
    uint64_t size = __atomic_add_fetch(&last_size, 1, __ATOMIC_RELAXED);
    int count = backtrace(addresses, 128), length = sprintf(line, "%lu", size);

    RELEASE(ALLOCATE(size));
    for (int i = 1; i < count; i++)
        if ((const char *)addresses[i] > __executable_start && (const char *)addresses[i] < etext)
            length += sprintf(line + length, " %lx", (const char *)addresses[i] - __executable_start - 1);
    puts(line);
}

#define SIBLING(name)                                                                                        \
    FRAME void name(struct path path)                                                                        \
    {                                                                                                        \
        step(path);                                                                                          \
        __asm__ volatile("# " #name);                                                                        \
    }
SIBLING(sibling_one)
SIBLING(sibling_two)

/* What it leaves untouched holds the return addresses of earlier walks. */
FRAME void with_alloca(struct path path)
{
    char *space = alloca(16 * (1 + path.choices % 6));

    path.choices /= 6;
    __asm__ volatile("" : : "r"(space) : "memory");
    step(path);
    __asm__ volatile("");
}

FRAME void realigned(struct path path)
{
    _Alignas(64) char aligned[64];
    char *space = alloca(16 * (1 + path.choices % 3));

    __asm__ volatile("" : : "r"(space), "r"(aligned) : "memory");
    step(path);
    __asm__ volatile("");
}

FRAME void with_large_frame(struct path path)
{
    char space[64];

    __asm__ volatile("" : : "r"(space) : "memory");
    step(path);
    __asm__ volatile("" : : "r"(space) : "memory");
}

static void handler(int number)
{
    (void)number;
    step(interrupted);
    __asm__ volatile("");
}

FRAME void through_signal(struct path path)
{
    interrupted = path;
    raise(SIGUSR1);
    __asm__ volatile("");
}

FRAME void step(struct path path)
{
    static void (*const ways[])(struct path) = {sibling_one, sibling_two,      with_alloca, with_alloca,
                                                realigned,   with_large_frame, step,        through_signal};

    if (path.steps_left)
        ways[path.choices % 8](((struct path){path.steps_left - 1, path.choices / 8}));
    else
        leaf();
    __asm__ volatile("");
}

static void *walk(void *index)
{
    unsigned short state[3] = {(unsigned short)number_argument(1), (unsigned short)(uintptr_t)index, 7};

    for (size_t i = 0; i < number_argument(2); i++)
        step((struct path){(unsigned)nrand48(state) % 5, (uint64_t)nrand48(state)});
    return NULL;
}

static void fiber_begins(int index)
{
    walk((void *)(uintptr_t)index);
}

static void *walk_on_a_fiber(void *index)
{
    ucontext_t outer, inner;

    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = calloc(1, MIB), .ss_size = MIB};
    inner.uc_link = &outer;
    makecontext(&inner, (void (*)(void))fiber_begins, 1, (int)(uintptr_t)index);
    swapcontext(&outer, &inner);
    free(inner.uc_stack.ss_sp);
    return NULL;
}

static bool finished;

/* Each unload empties the cache beneath the other threads. Its blocks are larger than any of theirs. */
static void *reload(void *path)
{
    while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) {
        void *plugin = dlopen(path, RTLD_NOW);
        EXPECT(plugin);
        RELEASE(((CUdeviceptr(*)(size_t))dlsym(plugin, "plugin_allocate"))(MIB));
        dlclose(plugin);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    bool on_fibers = argc == 4 && strcmp(argv[3], "fibers") == 0, reloads = argc == 4 && !on_fibers;
    void *(*work)(void *) = on_fibers ? walk_on_a_fiber : walk;
    pthread_t reloader;

    EXPECT(argc == 3 || argc == 4);
    arguments = argv;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER}, NULL);
    EXPECT(!reloads || pthread_create(&reloader, NULL, reload, argv[3]) == 0);
    work((void *)9);
    run_threads(3, work);
    __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
    EXPECT(!reloads || pthread_join(reloader, NULL) == 0);
    return 0;
}

/* GPU calls made while the dynamic loader's locks are held. The arguments after the scenario are the driver,
 * a plugin, and a plugin whose constructor waits for a thread. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "blocks.h"

#define DRIVER arguments[2]
#define PLUGIN arguments[3]
#define WAITING_PLUGIN arguments[4]

typedef CUdeviceptr plugin_function(size_t size);

int register_exit_handler(void (*handler)(void *), void *argument, void *library) __asm__("__cxa_atexit");
void run_exit_handlers_of(void *library) __asm__("__cxa_finalize");

static plugin_function *plugin_allocate;
static bool finished;

static void load_plugin(void)
{
    plugin_allocate = dlsym(dlopen(PLUGIN, RTLD_NOW), "plugin_allocate");
    EXPECT(plugin_allocate);
}

static void *allocate(void *unused)
{
    plugin_allocate(1000); /* while a lock is held */
    return unused;
}

SCENARIO(constructor_joins_a_thread)
{
    void *plugin = dlopen(WAITING_PLUGIN, RTLD_NOW);

    EXPECT(plugin && dlclose(plugin) == 0);
}

static int join_a_thread(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    run_threads(1, allocate);
    return 1;
}

SCENARIO(callback_joins_a_thread)
{
    load_plugin();
    dl_iterate_phdr(join_a_thread, NULL);
}

/* Some containers forbid the call with which the shim reads what may be unloaded. */
SCENARIO(checked_reads_are_refused)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};

    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    callback_joins_a_thread();
}

/* A hung child may have its signals blocked, so it is the parent that keeps the time. */
static void expect_to_finish(pid_t child)
{
    int status = -1;

    for (int waits = 0; waitpid(child, &status, WNOHANG) == 0; waits++) {
        if (waits == 20000)
            kill(child, SIGKILL);
        usleep(500);
    }
    EXPECT(status == 0);
}

static sem_t inside, may_leave;

static int sit_inside(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    sem_post(&inside);
    sem_wait(&may_leave);
    return 1;
}

static void *hold_the_list(void *unused)
{
    dl_iterate_phdr(sit_inside, NULL);
    return unused;
}

/* The first two children come before the parent's first GPU call, and every second one runs no fork handler.
 */
SCENARIO(fork_while_the_list_is_locked)
{
    void *driver = dlopen(DRIVER, RTLD_NOW);
    pthread_t holder;

    load_plugin();
    EXPECT(sem_init(&inside, 0, 0) == 0 && sem_init(&may_leave, 0, 0) == 0);
    EXPECT(pthread_create(&holder, NULL, hold_the_list, NULL) == 0 && sem_wait(&inside) == 0);
    for (int round = 0; round < 4; round++) {
        if (round == 2)
            allocate(NULL);
        pid_t child = round % 2 ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
        if (child == 0) {
            EXPECT(dlsym(driver, "cuMemAlloc_v2"));
            allocate(NULL);
            exit(0);
        }
        expect_to_finish(child);
    }
    EXPECT(sem_post(&may_leave) == 0 && pthread_join(holder, NULL) == 0);
}

static void *look_up_for_ever(void *driver)
{
    while (!__atomic_load_n(&finished, __ATOMIC_RELAXED))
        EXPECT(dlsym(driver, "cuMemAlloc_v2"));
    return NULL;
}

static int pass_over(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    return 0;
}

/* Nobody here makes a GPU call, and no thread of the program takes the lock that the children need. */
SCENARIO(fork_during_dlsym)
{
    pthread_t looker;

    EXPECT(pthread_create(&looker, NULL, look_up_for_ever, dlopen(DRIVER, RTLD_NOW)) == 0);
    for (int round = 0; round < 100; round++) {
        pid_t child = fork();
        if (child == 0)
            _exit(dl_iterate_phdr(pass_over, NULL));
        expect_to_finish(child);
    }
    __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
    EXPECT(pthread_join(looker, NULL) == 0);
}

/* A dlopen that fails unloads its library too, and not through dlclose. */
static void *load_for_ever(void *unused)
{
    while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) {
        void *library = dlopen("libm.so.6", RTLD_NOW);
        EXPECT(library && !dlopen(arguments[5], RTLD_NOW) && dlclose(library) == 0);
    }
    return unused;
}

static void while_another_thread_loads(void (*work)(void))
{
    pthread_t loader;

    load_plugin();
    EXPECT(pthread_create(&loader, NULL, load_for_ever, NULL) == 0);
    for (int round = 0; round < 100; round++)
        work();
    __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
    EXPECT(pthread_join(loader, NULL) == 0);
}

static void allocate_in_a_child(void)
{
    pid_t child = fork();

    if (child == 0) {
        allocate(NULL);
        _exit(0);
    }
    expect_to_finish(child);
}

static void *register_for_ever(void *unused)
{
    static char library;

    while (!__atomic_load_n(&finished, __ATOMIC_RELAXED)) {
        register_exit_handler(free, NULL, &library);
        run_exit_handlers_of(&library);
    }
    return unused;
}

/* A C++ library does the same as it is loaded and unloaded, and libc leaves that lock held in a child. */
SCENARIO(fork_during_atexit)
{
    pthread_t registrar;

    load_plugin();
    EXPECT(pthread_create(&registrar, NULL, register_for_ever, NULL) == 0);
    for (int round = 0; round < 100; round++)
        allocate_in_a_child();
    __atomic_store_n(&finished, true, __ATOMIC_RELAXED);
    EXPECT(pthread_join(registrar, NULL) == 0);
}

/* These two take one more argument: a library that cannot be loaded. */
SCENARIO(fork_during_dlopen)
{
    while_another_thread_loads(allocate_in_a_child);
}

static void allocate_often(void)
{
    for (int i = 0; i < 100; i++)
        allocate(NULL);
}

/* After each dlclose the shim looks for the driver's functions anew, in a list that is changing. */
SCENARIO(calls_during_dlopen)
{
    while_another_thread_loads(allocate_often);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}

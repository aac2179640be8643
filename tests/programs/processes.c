/* Forks, execs, deaths, and a program that is careless with its descriptors and folders. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "blocks.h"

static void wait_for(pid_t child)
{
    int status;

    EXPECT(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

SCENARIO(pairs)
{
    churn(number_argument(2), 100);
    puts("done");
}

SCENARIO(pairs_around_a_pause)
{
    churn(10, 100);
    pause_for_test();
    churn(20000, 100);
    puts("done");
}

SCENARIO(no_call)
{
    puts("done");
}

SCENARIO(leak_one)
{
    ALLOCATE(number_argument(2));
}

SCENARIO(keep_and_end)
{
    const char *how = arguments[3];

    for (size_t i = 0; i < number_argument(2); i++)
        ALLOCATE(1000);
    if (strcmp(how, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(how, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "quick_exit") == 0)
        quick_exit(7);
    (strcmp(how, "_exit") == 0 ? _exit : exit)(7);
}

static volatile int stop;

/* New call sites, so that a fork finds these threads in the unwinder too. */
FRAME void descend(unsigned depth)
{
    if (depth)
        descend(depth - 1);
    else
        churn(50, 100);
    __asm__ volatile("");
}

static void *keep_busy(void *count)
{
    for (unsigned depth = 0; !stop; depth++) {
        descend(depth % 100);
        *(size_t *)count += 50;
    }
    return NULL;
}

SCENARIO(fork_while_recording)
{
    pthread_t threads[3];
    size_t counts[3] = {0};
    CUdeviceptr inherited = ALLOCATE(5000);

    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, keep_busy, &counts[i]);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            if (i % 2)
                churn(7, 33);
            _exit(0);
        }
        wait_for(child);
    }
    stop = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    RELEASE(inherited);
    printf("%zu\n", counts[0] + counts[1] + counts[2] + 1);
}

static volatile sig_atomic_t forks, is_child;

static void fork_and_wait(int number)
{
    pid_t child = fork();

    (void)number;
    is_child = child == 0;
    if (!is_child)
        wait_for(child);
    forks++;
}

/* Each child returns from the handler into the call that was interrupted. The first churn laps the ring. */
SCENARIO(fork_in_a_handler)
{
    size_t own = 20000;

    churn(own, 100);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_and_wait, .sa_flags = SA_RESTART}, NULL);
    for (int seen = 0; seen < 200; seen++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
        for (; forks == seen; own++)
            churn(1, 100);
        if (is_child)
            _exit(0);
    }
    printf("%zu\n", own);
}

SCENARIO(fork_past_libc)
{
    churn(1, 100);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        churn(2, 100);
        _exit(0);
    }
    wait_for(child);
    churn(4, 100);
}

SCENARIO(spawn_in_every_way)
{
    char *command[] = {arguments[0], "pairs", "3", NULL};
    pid_t child;

    churn(1, 100);
    EXPECT(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    wait_for(child);
    if ((child = vfork()) == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execv(command[0], command);
        _exit(1);
    }
    wait_for(child);
    if ((child = vfork()) == 0) // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        _exit(0);
    wait_for(child);
    EXPECT(access("trace.bin.ring", F_OK) == 0);
    EXPECT(execl("/no/such/program", "program", NULL) == -1);
    churn(1, 100);
    execle(command[0], command[0], "pairs", "5", NULL, environ);
}

SCENARIO(killed_after_failed_exec)
{
    churn(1, 100);
    execlp("no-such-program", "program", NULL);
    churn(2, 100);
    raise(SIGKILL);
}

SCENARIO(become_daemon)
{
    churn(1, 100);
    EXPECT(daemon(0, 1) == 0);
    churn(2, 100);
}

SCENARIO(change_folder)
{
    EXPECT(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    churn(1, 100);
    execl(arguments[0], arguments[0], "pairs", "2", NULL);
}

/* Each level is a new call site on a new page of the stack, so that the slow paths all run.
 */
FRAME void descend_by_pages(unsigned depth)
{
    volatile char page[8192];

    page[0] = 0;
    churn(1000, 100);
    if (depth)
        descend_by_pages(depth - 1);
    EXPECT(page[0] == 0);
}

SCENARIO(reuse_descriptors)
{
    enum {
        COUNT = 1020
    };
    struct stat status;

    churn(1, 100);
    EXPECT(close_range(0, ~0U, 0) == 0);
    for (int i = 0; i < COUNT; i++)
        EXPECT(open("own", O_RDWR | O_CREAT, 0600) == i);
    EXPECT(pwrite(0, "data", 4, 0) == 4);
    descend_by_pages(9);
    for (int i = 0; i < COUNT; i++)
        EXPECT(fstat(i, &status) == 0 && status.st_size == 4 && lseek(i, 0, SEEK_CUR) == 0);
}

SCENARIO(lowest_descriptor)
{
    close(0);
    close_range(3, ~0U, 0);
    churn(1, 100);
    EXPECT(open("/dev/null", O_RDONLY) == 0);
    EXPECT(open("/dev/null", O_RDONLY) == 3);
}

SCENARIO(limit_file_size)
{
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){number_argument(2), number_argument(2)}) == 0);
    churn(number_argument(3), 100);
    puts("done");
}

/* Leaves this many KiB of address space. */
SCENARIO(limit_address_space)
{
    size_t pages = 0;
    FILE *usage = fopen("/proc/self/statm", "r");

    EXPECT(usage && fscanf(usage, "%zu", &pages) == 1); // NOLINT(cert-err34-c)
    fclose(usage);
    rlim_t limit = pages * (size_t)getpagesize() + number_argument(2) * KIB;
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    churn(20000, 100);
    puts("done");
}

static uint64_t *progress;

/* The size says which allocation of which thread it is. */
static void *count_returns(void *index)
{
    for (uint64_t number = 1;; number++) {
        CUdeviceptr block = ALLOCATE(number << 8 | (uintptr_t)index);
        __atomic_store_n(&progress[(uintptr_t)index], number, __ATOMIC_RELEASE);
        RELEASE(block);
    }
}

SCENARIO(run_until_killed)
{
    progress =
        mmap(NULL, 16 * sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, open("progress", O_RDWR), 0);
    EXPECT(progress != MAP_FAILED);
    churn(1, 255);
    EXPECT(write(STDOUT_FILENO, "ready\n", 6) == 6);
    run_threads(16, count_returns);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}

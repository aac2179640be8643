/* A test program is a list of scenarios, of which its first argument picks one. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* A frame of its own in every stack, whatever the optimiser would do. */
#define FRAME static __attribute__((noinline))

#define EXPECT(condition) ((condition) ? (void)0 : failed(__FILE__, __LINE__, #condition))

static inline __attribute__((noreturn)) void failed(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: not true: %s\n", file, line, condition);
    _exit(99);
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(name)                                                                                       \
    static void name(void);                                                                                  \
    static const struct scenario name##_entry __attribute__((used, section("scenarios"))) = {#name, name};   \
    static __attribute__((noinline)) void name(void)

/* The linker defines both. */
extern const struct scenario __start_scenarios[], __stop_scenarios[]; // NOLINT(bugprone-reserved-identifier)

/* The program's name, the scenario's, and what follows. */
static char **arguments;

static inline int run_scenario(char **argv)
{
    arguments = argv;
    for (const struct scenario *scenario = __start_scenarios; argv[1] && scenario < __stop_scenarios;
         scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run();
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 98;
}

static inline size_t number_argument(int index)
{
    EXPECT(arguments[index]);
    return strtoul(arguments[index], NULL, 10);
}

/* The innocent twin of a scenario is asked for with a further argument. */
static inline int is_fixed(void)
{
    return arguments[2] != NULL;
}

/* Tells the test that a point is reached, and waits for its word. */
static inline void pause_for_test(void)
{
    char byte;

    EXPECT(write(STDOUT_FILENO, "ready\n", 6) == 6);
    EXPECT(read(STDIN_FILENO, &byte, 1) >= 0);
}

static inline void run_threads(unsigned count, void *(*work)(void *))
{
    pthread_t threads[count];

    for (uintptr_t i = 0; i < count; i++)
        EXPECT(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (unsigned i = 0; i < count; i++)
        EXPECT(pthread_join(threads[i], NULL) == 0);
}

#endif

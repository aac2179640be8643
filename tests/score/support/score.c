/* The runner's settings, seeded numbers, pauses and the kill. */
#include "score.h"
#include "turns.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* All processes of a run share this through a file, which the runner reads even after a kill. */
struct tally {
    _Atomic int64_t points;
    _Atomic int64_t faulty_rounds;
};

struct sequence {
    unsigned short state[3];
};

static struct tally unshared_tally;
static struct tally *tally = &unshared_tally;
static pthread_mutex_t sequence_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sequence for_program, for_schedule;
static long kill_at;
static bool is_faulty, has_pauses;
static int points_in_a_turn;

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : otherwise;
}

static int next_below(struct sequence *sequence, int count)
{
    pthread_mutex_lock(&sequence_lock);
    double share = erand48(sequence->state);
    pthread_mutex_unlock(&sequence_lock);
    return (int)(share * count);
}

int chance_below(int count)
{
    return next_below(&for_schedule, count);
}

static void share_tally(const char *path)
{
    int file = open(path, O_RDWR);

    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (tally == MAP_FAILED) {
        perror(path);
        exit(2);
    }
    close(file);
}

__attribute__((constructor)) static void read_settings(void)
{
    long seed = setting("SCORE_SEED", 1), other_seed = ~seed;
    const char *tally_path = getenv("SCORE_TALLY");

    memcpy(for_program.state, &seed, sizeof for_program.state);
    memcpy(for_schedule.state, &other_seed, sizeof for_schedule.state);
    kill_at = setting("SCORE_KILL_AT", 0);
    is_faulty = setting("SCORE_FAULTY", 0);
    has_pauses = chance_below(4) != 0;
    points_in_a_turn = 8 << chance_below(5);
    if (tally_path)
        share_tally(tally_path);
}

/* Most pauses last up to 4 ms. One in 16 lasts up to 40 ms, which is longer than most programs' whole work.
 */
static void pause_briefly(void)
{
    int longest_ms = chance_below(16) ? 4 : 40;

    usleep(1000 * (1 + chance_below(longest_ms)));
}

__attribute__((destructor)) static void pause_before_exit(void)
{
    if (has_pauses && chance_below(2))
        pause_briefly();
}

/* The runner gives each run a session of its own, and the whole of it dies. Started from a shell, the
 * program's group is not its session, and only this process dies. */
static void die(void)
{
    if (getenv("SCORE_TALLY") && getpgrp() == getsid(0))
        kill(-getpgrp(), SIGKILL);
    raise(SIGKILL);
}

void score_point(void)
{
    int64_t point = ++tally->points;

    /* The chance falls as the run goes on, so that a run of any length has a handful of pauses. */
    if (has_pauses && chance_below(10 + (int)(point / 2)) == 0)
        pause_briefly();
    if (point == kill_at)
        die();
    if (chance_below(points_in_a_turn) == 0)
        score_yield();
}

bool score_faulty(void)
{
    return is_faulty;
}

int score_threads(void)
{
    return (int)setting("SCORE_THREADS", 1);
}

int score_between(int low, int high)
{
    return low + next_below(&for_program, high - low + 1);
}

bool score_one_in(int count)
{
    return next_below(&for_program, count) == 0;
}

void score_fault_shown(void)
{
    tally->faulty_rounds++;
}

void score_fail(const char *call, int status)
{
    fprintf(stderr, "%s failed with error %d\n", call, status);
    stop_taking_turns();
    exit(1);
}

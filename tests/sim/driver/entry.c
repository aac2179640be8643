/* entry.c: the lock, and the driver's life from cuInit to the end of the process. */
#include "sim.h"

#include "../sim_cuda.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUresult state = CUDA_ERROR_NOT_INITIALIZED;
static bool is_exiting;

CUresult driver_enter(struct call_counter *counter)
{
    pthread_mutex_lock(&lock);
    ledger_note_call(counter);
    return state;
}

void driver_leave(const CUresult *unused)
{
    (void)unused;
    /* Destructors that run after ours may still call, and no later moment is ours to write in. */
    if (is_exiting)
        ledger_write();
    pthread_mutex_unlock(&lock);
}

void driver_start(void)
{
    state = CUDA_SUCCESS;
}

EXPORT void sim_cuda_shut_down(void)
{
    pthread_mutex_lock(&lock);
    state = CUDA_ERROR_DEINITIALIZED;
    pthread_mutex_unlock(&lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    ledger_restart_in_child();
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

__attribute__((destructor)) static void on_process_end(void)
{
    pthread_mutex_lock(&lock);
    is_exiting = true;
    driver_leave(NULL);
}

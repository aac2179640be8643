"""Objects that a thread for each job leaves behind, beside those that the workers of a pool keep."""

import pytest

from bounded import assert_folding_changes_no_verdict
from harness import top

JOBS = """#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static CUcontext primary;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int makes_context, destroys, detaches;
static void *job(void *unused)
{
    CUcontext context = primary;
    CUstream stream;
    CUdeviceptr block;
    pthread_mutex_lock(&turn);
    cuCtxSetCurrent(primary);
    if (makes_context ? cuCtxCreate(&context, NULL, 0, 0) : cuStreamCreate(&stream, 0))
        abort();
    for (int frame = 0; frame < 200; frame++)
        if (cuMemAlloc(&block, 4096) || cuMemFree(block))
            abort();
    if (destroys && (makes_context ? cuCtxDestroy(context) : cuStreamDestroy(stream)))
        abort();
    if (detaches)
        pthread_detach(pthread_self());
    pthread_mutex_unlock(&turn);
    return unused;
}
int main(int argc, char **argv)
{
    int count = atoi(argv[2]), is_pool = !strcmp(argv[3], "pool");
    pthread_t threads[count];
    makes_context = !strcmp(argv[1], "context");
    destroys = !strcmp(argv[3], "tidy");
    detaches = !strcmp(argv[3], "detaching");
    cuInit(0);
    cuDevicePrimaryCtxRetain(&primary, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int is_detached = !strcmp(argv[3], "detached");
    pthread_attr_setdetachstate(&attributes, is_detached ? PTHREAD_CREATE_DETACHED : PTHREAD_CREATE_JOINABLE);
    for (int i = 0; i < count; i++) {
        pthread_create(&threads[i], &attributes, job, NULL);
        if (is_detached || detaches)
            usleep(5000);
        else if (!is_pool)
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; is_pool && i < count; i++)
        pthread_join(threads[i], NULL);
}
"""


@pytest.mark.parametrize("manner", ["jobs", "tidy", "pool", "detached", "detaching"])
@pytest.mark.parametrize("kind, count", [("stream", 20), ("context", 6)])
def test_threads_in_succession_leak_and_those_of_a_pool_do_not(work, kind, count, manner):
    work.trace(work.compile("jobs", JOBS), kind, count, manner)
    failing = [(finding["kind"], finding["count"], top(finding)["function"])
               for finding in work.json("leaks")["findings"] if finding["fails"]]
    assert failing == ([("objects", count, "job")] if manner == "jobs" else [])
    assert_folding_changes_no_verdict(work)

"""Vendor libraries' handles and plans. All that one call makes is one thing, and a few never fail."""
import pytest

from harness import KIB, MIB, kinds, only, top
from synthetic import CUDA_STREAM, DIED, EXITED, THREAD_END, Trace
from test_growth import only_launching

HANDLE_BYTES = 128 * KIB + 8 * MIB


def make_handle(trace, function, line=5, blocks=1, streams=18):
    """As in the real libraries, some parts are made once and others in a loop."""
    caller = f"{function}:1 main:{line}"
    made = [trace.allocate(128 * KIB, f"constants:1 {caller}")] if blocks else []
    for _ in range(streams):
        trace.allocate(0, f"queues:1 {caller}", kind=CUDA_STREAM)
    made += [trace.allocate(8 * MIB // blocks, f"channels:1 {caller}") for _ in range(blocks)]
    return made


def work_once(trace):
    trace.free(trace.allocate(KIB + len(trace.events), "scratch:1 main:6"))


def check(work, trace, end=EXITED):
    trace.write(work.path / "trace.bin", end)
    return work.json("check")


@pytest.mark.parametrize("end", [EXITED, DIED])
@pytest.mark.parametrize("function, destroy", [
    ("cublasCreate_v2", "cublasDestroy"), ("cublasLtCreate", "cublasLtDestroy"),
    ("cudnnCreate", "cudnnDestroy"),
    ("cusparseCreate", "cusparseDestroy"), ("cusolverDnCreate", "cusolverDnDestroy"),
    ("curandGenerateUniform", "curandDestroyGenerator"), ("ncclCommInitRank", "ncclCommDestroy"),
    ("cufftPlan1d", "cufftDestroy"), ("clfftBakePlan", "clfftDestroyPlan")])
def test_a_handle_for_each_call_is_one_finding(work, function, destroy, end):
    trace = Trace()
    trace.allocate(MIB, f"tables:1 {function}:1 main:5")
    for _ in range(40):
        make_handle(trace, function)
        work_once(trace)
    document = check(work, trace, end)
    assert kinds(document, failing=True) == ["objects"]
    finding = only(document, "objects")
    assert (finding["count"], finding["bytes"]) == (40, MIB + 40 * HANDLE_BYTES)
    assert destroy in finding["advice"][0] and top(finding)["line"] == 5


@pytest.mark.parametrize("does_work", [False, True])
@pytest.mark.parametrize("blocks, streams", [(1, 18), (64, 100), (0, 18)])
@pytest.mark.parametrize("count", [1, 2])
def test_a_few_handles_never_fail_however_many_parts_they_have(work, count, blocks, streams, does_work):
    trace = Trace()
    trace.free(trace.allocate(MIB))
    for _ in range(count):
        make_handle(trace, "ncclCommInitRank", blocks=blocks, streams=streams)
        if does_work:
            work_once(trace)
    assert set(kinds(check(work, trace))) <= {"cached"}


@pytest.mark.parametrize("does_work", [False, True])
def test_blocks_of_several_sizes_from_one_place_are_one_handle(work, does_work):
    trace = Trace()
    for _ in range(40):
        for size in KIB, 128 * KIB, 8 * MIB:
            trace.allocate(size, "parts:1 cublasCreate_v2:1 main:5")
            trace.allocate(0, "queues:1 cublasCreate_v2:1 main:5", kind=CUDA_STREAM)
        if does_work:
            work_once(trace)
    finding = only(check(work, trace), "objects")
    assert (finding["count"], finding["bytes"]) == (40, 40 * (KIB + HANDLE_BYTES))


def test_handles_of_two_sizes_with_work_between_them_all_count(work):
    trace = Trace()
    for index in range(40):
        trace.allocate((1 + index % 2) * MIB, "parts:1 cublasCreate_v2:1 main:5")
        work_once(trace)
    assert only(check(work, trace), "objects")["count"] == 40


def test_handles_that_hold_only_streams_pile_up_too(work):
    trace = Trace()
    for _ in range(5):
        trace.allocate(0, "first_queue:1 cudnnCreate:1 main:5", kind=CUDA_STREAM)
        make_handle(trace, "cudnnCreate", blocks=0)
        work_once(trace)
    finding = only(check(work, trace), "objects")
    assert (finding["count"], finding["bytes"]) == (5, 0) and "cudnnDestroy" in finding["advice"][0]


@pytest.mark.parametrize("rounds_after, failing", [(2000, []), (2, ["objects"])])
def test_a_few_handles_before_a_long_run_are_its_set_up(work, rounds_after, failing):
    trace = Trace()
    for _ in range(3):
        make_handle(trace, "cublasCreate_v2")
        work_once(trace)
    for _ in range(rounds_after):
        work_once(trace)
    assert kinds(check(work, trace), failing=True) == failing


@pytest.mark.parametrize("count, between, after, failing",
                         [(6, 16, 16, ["objects"]), (6, 1, 1, []), (6, 16, 256, []), (4, 16, 16, [])])
def test_communicators_with_only_launches_between_them(work, count, between, after, failing):
    trace = Trace()
    for launches in [between] * (count - 1) + [after]:
        make_handle(trace, "ncclCommInitRank")
        only_launching(trace, launches)
    assert kinds(check(work, trace), failing=True) == failing


def test_the_parts_of_handles_that_are_destroyed_are_no_growing_block(work):
    trace = Trace(uuids=(1,))
    for thread in map(str, range(60)):
        stack = "parts:1 cublasCreate_v2:1 serve:5"
        for part in [trace.allocate(size, stack, thread=thread) for size in (KIB, 128 * KIB, 8 * MIB)]:
            trace.free(part, thread=thread)
    assert "accumulating" not in kinds(check(work, trace))


def test_a_plan_for_each_of_a_few_sizes_is_a_cache(work):
    trace = Trace()
    for step in range(200):
        if step < 12:
            make_handle(trace, "cufftPlan1d", streams=0)
        work_once(trace)
    trace.write(work.path / "trace.bin")
    assert kinds(work.json("leaks")) == ["cached"]


def test_handles_that_are_destroyed_are_no_finding(work):
    trace = Trace()
    for _ in range(40):
        for block in make_handle(trace, "cublasCreate_v2", streams=0):
            trace.free(block)
    assert kinds(check(work, trace)) == []


@pytest.mark.parametrize("size, failing",
                         [(lambda plan: MIB, ["objects"]), (lambda plan: MIB + plan % 5 * KIB, ["objects"]),
                          (lambda plan: MIB + plan * KIB, []), (lambda plan: MIB + plan // 4 * KIB, [])])
def test_many_plans_made_at_once_are_a_leak_if_they_are_alike(work, size, failing):
    trace = Trace()
    for plan in range(100):
        trace.allocate(size(plan), "cufftPlan1d:1 main:5")
    assert kinds(check(work, trace), failing=True) == failing


NCCL = """#include <cuda.h>
static void take(size_t bytes) { CUdeviceptr block; cuMemAlloc(&block, bytes); }
void pncclCommInitRank(void) { take(1 << 20); }
void pncclAllReduce(void) { for (int channel = 0; channel < 4; channel++) take(1 << 19); }
/* As in the real library, the public names are weak, so a stack shows the others. */
void ncclCommInitRank(void) __attribute__((weak, alias("pncclCommInitRank")));
void ncclAllReduce(void) __attribute__((weak, alias("pncclAllReduce")));
"""
JOBS = """#include <cuda.h>
#include <stdlib.h>
void ncclCommInitRank(void), ncclAllReduce(void);
int main(int count, char **arguments) {
    CUcontext context;
    CUdeviceptr block;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    for (int job = 0; job < atoi(arguments[1]); job++) {
        ncclCommInitRank();
        ncclAllReduce();
        cuMemAlloc(&block, 256 + job), cuMemFree(block);
    }
}"""


def test_what_a_communicator_takes_at_its_first_use_is_not_more_communicators(work):
    library = work.compile("libnccl.so", NCCL, "-shared", "-fPIC")
    program = work.compile("jobs", JOBS, library)
    work.trace(program, 50)
    finding = only(work.json("check", status=1), "objects")
    assert (finding["count"], top(finding)["line"]) == (50, 9)
    work.trace(program, 2)
    work.report("check", status=0)


THREADED_NCCL = """
    #include <cuda.h>
    #include <pthread.h>
    static void *build(void *context)
    {
        CUdeviceptr channel;
        cuCtxSetCurrent(context);
        for (int i = 0; i < 6; i++)
            cuMemAlloc(&channel, 1 << 20);
        return 0;
    }
    void ncclCommInitRank(CUcontext context)
    {
        pthread_t builder;
        void *abort_flag;
        cuMemHostAlloc(&abort_flag, 4, 0);
        pthread_create(&builder, 0, build, context);
        pthread_join(builder, 0);
    }"""
ITS_USER = """
    #include <cuda.h>
    void ncclCommInitRank(CUcontext);
    int main(int argc, char **argv)
    {
        CUcontext context;
        CUdeviceptr scratch;
        cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
        for (int job = 0; job < 12; job++) {
            ncclCommInitRank(context);
            if (argc == 1 || job == 11)
                cuMemAlloc(&scratch, 64), cuMemFree(scratch);
        }
        cuMemAlloc(&scratch, 64), cuMemFree(scratch);
    }"""


@pytest.mark.parametrize("arguments, failing", [([], ["objects"]), (["at start-up"], [])])
def test_what_a_library_makes_on_threads_of_its_own_is_part_of_its_handles(work, arguments, failing):
    library = work.compile("libnccl.so", THREADED_NCCL, "-shared", "-fPIC", "-s")
    work.trace(work.compile("app", ITS_USER, library), *arguments)
    document = work.json("check")
    assert kinds(document, failing=True) == failing
    assert all("ncclCommDestroy" in finding["advice"][0] for finding in document["findings"])


@pytest.mark.parametrize("together", [1, 3])
def test_handles_that_threads_make_at_the_same_time_are_counted_once(work, together):
    trace = Trace()
    for batch in range(0, 120, together):
        threads = [str(batch + number) for number in range(together)]
        for size in 1024, 128 * 1024, 64 * MIB:
            for thread in threads:
                trace.allocate(size, "cublasCreate_v2:1 job:6", thread=thread)
        for thread in threads:
            trace.free(trace.allocate(MIB, "job:7", thread=thread), thread=thread)
            trace.event(THREAD_END, thread=thread, kind=0)
    trace.write(work.path / "trace.bin")
    assert only(work.json("leaks"), "objects")["count"] == 120

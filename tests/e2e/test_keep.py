"""GPUTRACE_KEEP in a running program: the bound, and all that can happen around a fold."""
import re
import signal

import pytest

from bounded import BLOCK, KEEP, ROUND, SERVICE, Service, assert_counts, refold
from harness import GPUTRACE, REPORT, line_of, only, top


def coarse_until(work):
    return work.json("summary")["processes"][0]["coarse_until_ns"]


def test_a_leak_and_the_failure_at_the_end_of_a_long_run_are_named(work):
    rounds = 100
    work.run(GPUTRACE, "run", "--keep", "128K", "--", SERVICE, rounds * ROUND, "die",
             status=128 + signal.SIGKILL)
    assert work.files() == ["trace.bin"] and coarse_until(work)
    report = work.json("check", status=1)
    leak = only(report, "growing")
    assert (leak["count"], leak["bytes"]) == (rounds, rounds * BLOCK)
    failure, = (finding for finding in report["findings"] if finding.get("failed_pid"))
    assert [top(leak)["line"], top(failure)["line"]] == [
        line_of("tests/keep/service.c", marker) for marker in ("/* the leak */", "/* the failure */")]


@pytest.mark.parametrize("threads", [1, 16])
def test_the_trace_stays_near_its_size_with_exact_totals(work, threads):
    with Service(work, threads, GPUTRACE_KEEP=2 * KEEP) as service:
        service.fold(3)
        assert service.finish() == ""
    assert service.largest <= 2 * KEEP * 1.25 and work.files() == ["trace.bin"]
    assert_counts(work.totals(), threads * service.rounds)


def test_events_that_take_little_room_are_folded_by_their_number(work):
    """These are 24 million events, and the manual promises a fold by 22 million."""
    work.trace(SERVICE, 1200 * ROUND, "exit", GPUTRACE_KEEP="64M")
    summary = work.json("summary")
    assert_counts(summary["totals"], 1200)
    assert summary["processes"][0]["coarse_until_ns"]


def test_a_live_set_that_outgrows_the_size_is_told_of_and_kept(work):
    live = 60_000
    with Service(work, live=live, GPUTRACE_KEEP="4K") as service:
        service.fold(2)
        assert service.finish().count("outgrows GPUTRACE_KEEP") == 1
    summary = work.json("summary")
    assert summary["totals"]["live_bytes"] == 64 * live + BLOCK * service.rounds
    assert any("outgrows GPUTRACE_KEEP" in warning for warning in summary["warnings"])


@pytest.mark.parametrize("variables, is_folded, is_cut", [
    ({"GPUTRACE_KEEP": "64K"}, True, False),
    ({"GPUTRACE_KEEP": "64K", "GPUTRACE_MAX_SIZE": "1M"}, True, False),
    ({"GPUTRACE_MAX_SIZE": "64K"}, False, True),
    ({"GPUTRACE_KEEP": "0"}, False, False),
])
def test_the_two_sizes(work, variables, is_folded, is_cut):
    result = work.trace(SERVICE, 100 * ROUND, "exit", **variables)
    assert (bool(coarse_until(work)), "GPUTRACE_MAX_SIZE" in result.stderr) == (is_folded, is_cut)


def test_a_bad_size_is_refused(work):
    assert "--keep soon" in work.run(GPUTRACE, "run", "--keep", "soon", "--", "true", status=125).stderr
    assert "ignoring GPUTRACE_KEEP" in work.trace(SERVICE, 1, "exit", GPUTRACE_KEEP="soon").stderr


def test_a_child_forked_in_a_fold_folds_nothing_of_its_parents(work):
    with Service(work) as service:
        service.advance_until(service.successor.exists)
        service.advance("fork")
        service.fold()
        assert service.finish() == ""
    assert len(work.files()) == 2
    assert_counts(work.totals(), service.rounds + 1)


def test_a_fold_goes_on_when_its_descriptors_are_closed(work):
    with Service(work) as service:
        service.advance_until(service.successor.exists)
        service.advance("close")
        service.fold()
        assert service.finish() == ""
    assert_counts(work.totals(), service.rounds)


def test_an_exit_in_a_fold_leaves_only_the_trace(work):
    with Service(work) as service:
        service.advance_until(service.successor.exists)
        service.finish()
    assert work.files() == ["trace.bin"]
    assert_counts(work.totals(), service.rounds)


def test_the_next_run_clears_away_what_a_kill_in_a_fold_left(work):
    with Service(work) as service:
        service.advance_until(service.successor.exists)
    assert work.files() == ["trace.bin", "trace.bin.fold", "trace.bin.ring"]
    assert_counts(work.totals(trace="."), service.rounds)
    work.trace(SERVICE, 1, "exit")
    assert work.files() == ["trace.bin"]


def test_a_successor_that_is_removed_is_begun_again(work):
    with Service(work) as service:
        service.advance_until(service.successor.exists)
        service.successor.unlink()
        service.fold()
        assert "cannot fold" in service.finish()
    assert_counts(work.totals(), service.rounds)


def test_a_trace_that_cannot_be_folded_stops_growing_and_is_inconclusive(work):
    """Somebody else's file stands in for a read-only folder, which would not stop root."""
    (work.path / "trace.bin.fold").write_text("notes of mine")
    with Service(work) as service:
        service.advance_until(lambda: service.largest >= 1.2 * KEEP)
        for _ in range(service.rounds // 3):
            service.advance()
        errors = service.finish()
    assert errors.count("cannot fold") == 1 and errors.count("later events are lost") == 1
    assert service.largest < 1.4 * KEEP and service.successor.read_text() == "notes of mine"
    assert "events were lost" in work.report("oom", status=3).stdout


def test_a_fold_keeps_the_rights_that_the_trace_was_given(work):
    with Service(work) as service:
        service.trace.chmod(0o640)
        service.fold()
        assert service.trace.stat().st_mode & 0o777 == 0o640


def test_readers_see_a_whole_beginning_while_folds_go_on(work):
    with Service(work, GPUTRACE_KEEP="64K") as service:
        while service.folds < 6:
            before = service.rounds
            reader = work.start(REPORT, "summary", "--format", "json", ".", preload=False)
            service.advance()
            while reader.poll() is None and service.rounds < before + 50:
                service.advance()
            text = reader.communicate(timeout=120)[0]
            made, freed = (int(re.search(rf'"{key}":\s*(\d+)', text)[1]) for key in ("allocations", "frees"))
            assert made >= before * ROUND and made - freed - made // ROUND in (0, 1)
            assert "incomplete" not in text and text.count('"argv"') == 1


HABITS = r"""
#include <gputrace.h>
#include <pthread.h>
#include "blocks.h"

static void *visit(void *context)
{
    cuCtxSetCurrent(context);
    churn(4, 512);
    return NULL;
}

static void serve(void)
{
    CUcontext context;
    CUstream stream;
    CUdeviceptr block;

    gputrace_range_push("request");
    cuDevicePrimaryCtxRetain(&context, 0);
    cuStreamCreate(&stream, 0);
    cuMemAllocAsync(&block, 4096, stream);
    cuMemFreeAsync(block, stream);
    cuStreamDestroy(stream);
    cuMemAlloc(&block, 1ULL << 50);
    churn(1, 4096);
    cuMemFree(1);
    cuDevicePrimaryCtxRelease(0);
    gputrace_range_pop();
    gputrace_mark("served");
    gputrace_step();
}

int main(int argc, char **argv)
{
    CUcontext context;
    pthread_t thread;

    use_device(0);
    cuCtxGetCurrent(&context);
    for (long round = atol(argv[1]); round; round--) {
        serve();
        if (round % 4 == 0 && pthread_create(&thread, NULL, visit, context) == 0)
            pthread_join(thread, NULL);
    }
}
"""


def test_what_is_kept_follows_the_live_blocks_and_not_the_time(work):
    """The folded rows are what the ledger has in memory, so their number measures that."""
    program, rows = work.compile("habits", HABITS), []
    for rounds in 5000, 10000:
        work.trace(program, rounds, GPUTRACE_KEEP=0)
        refold(work)
        rows.append(len(work.report("dump", trace="bounded", status=0).stdout.splitlines()))
    assert rows[1] < rows[0] * 1.05


RANGED_LOOPS = r"""
#include <gputrace.h>
#include <sys/resource.h>
#include "blocks.h"

int main(int argc, char **argv)
{
    struct rusage usage;

    use_device(0);
    for (long step = atol(argv[1]); step; step--) {
        gputrace_range_push("step");
        churn(4000, 512);
        gputrace_range_pop();
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}
"""


def test_the_ledger_keeps_nothing_of_the_young_blocks_that_each_range_promotes(work):
    """Each range's end promotes 512 freed blocks. Kept until the next fold, those take over 100 MiB."""
    program = work.compile("ranged", RANGED_LOOPS)
    bounded, whole = (int(work.trace(program, 2500, GPUTRACE_KEEP=keep).stdout) for keep in ("64M", 0))
    assert bounded - whole < 16 * 1024

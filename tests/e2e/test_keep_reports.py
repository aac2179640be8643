"""Every report on a folded trace says which part is coarse, and reads nothing false into it."""
import math
import signal

import pytest

from bounded import BLOCK, ROUND, SERVICE, Service, assert_counts, refold
from browser import Page, chromium
from harness import MIB, Workspace, kinds
from synthetic import Trace
from synthetic_folds import fold
from test_openmetrics import Metrics, export, follow, wait_until

ROUNDS = 3
SHORT = r"""
#include "blocks.h"
int main(void)
{
    CUdeviceptr block;

    use_device(0);
    for (int i = 0; i < 2000; i++)
        EXPECT(cuMemAlloc(&block, 1ULL << 50) == CUDA_ERROR_OUT_OF_MEMORY &&
               cuMemAlloc(&block, 0) == CUDA_ERROR_INVALID_VALUE);
}
"""


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    """The service's trace as `whole`, and with all its events folded as `bounded`."""
    work = Workspace(tmp_path_factory.mktemp("folded"))
    work.trace(SERVICE, ROUNDS * ROUND, "exit", RANK=0, WORLD_SIZE=2)
    refold(work)
    return work


@pytest.mark.parametrize("words", [
    *(f"check --format {name}" for name in ("text", "json", "sarif", "junit", "markdown")),
    *(f"export --format {name} -o exported" for name in ("pprof", "torch", "folded", "csv")),
    "export --format perfetto", "export --format openmetrics", "summary", "peak", "ranges", "dump", "top"])
def test_a_report_says_that_a_part_is_coarse(folded, words):
    for trace, is_coarse in ("bounded", True), ("whole", False):
        result = folded.report(*words.split(), trace=trace)
        assert result.returncode in (0, 1)
        told = result.stderr if words == "dump" or "-o" in words else result.stdout
        assert ("coarse" in told.replace("coarse_until_ns", "")) == is_coarse


def test_the_page_veils_the_coarse_part(folded):
    with chromium() as driver:
        for trace, count in ("bounded", 1), ("whole", 0):
            folded.report("html", "-o", f"{trace}.html", trace=trace, status=0)
            page = Page(driver, folded.path / f"{trace}.html")
            assert len(page.texts("#chart .coarse")) == count and page.console() == []
            assert sum(text.startswith("Coarse") for text in page.texts("#chart-key span")) == count


def test_a_pass_says_what_could_not_be_judged(folded):
    assert kinds(folded.json("thrash", trace="whole")) == ["churn"]
    assert kinds(folded.json("thrash", trace="bounded")) == []
    verdict = folded.report("thrash", trace="bounded").stdout.splitlines()[-1]
    assert "could not judge the folded part" in verdict


def test_a_merged_pass_says_so_too(folded):
    for trace, is_coarse in ("bounded", True), ("whole", False):
        folded.report("thrash", "--format", "json", "-o", "rank.json", trace=trace, status=0)
        verdict = folded.report("merge", "--allow-incomplete", trace="rank.json", status=0).stdout
        assert ("could not judge the folded part" in verdict.splitlines()[-1]) == is_coarse


def test_a_moment_in_the_coarse_part_is_inconclusive(folded):
    middle = folded.json("summary", trace="bounded")["processes"][0]["coarse_until_ns"] / 2e9
    assert "--at lies in the part that was folded" in folded.report(
        "oom", "--at", f"{middle:.9f}", trace="bounded", status=3).stdout
    assert "lies in a coarse part" in folded.report(
        "summary", "--from", f"{middle:.9f}", trace="bounded").stdout


def test_a_folded_trace_can_be_packed(folded):
    folded.report("pack", "-o", "packed", trace="bounded", status=0)
    summary = folded.json("summary", trace="packed")
    assert_counts(summary["totals"], ROUNDS)
    assert summary["processes"][0]["coarse_until_ns"]


def test_many_folded_traces_leave_room_for_other_warnings(work):
    for _ in range(8):
        work.trace(SERVICE, ROUND, "exit", GPUTRACE_OUTPUT="traces/", GPUTRACE_KEEP=1)
    summary = work.json("summary", trace="traces")
    assert all(process["coarse_until_ns"] for process in summary["processes"])
    assert sum("is coarse for its first" in warning for warning in summary["warnings"]) == 3


def test_the_blocks_that_lasted_are_no_growth(work):
    """A cache that replaces one entry a second leaves only its present entries, each with its own birth."""
    for is_folded in True, False:
        trace = Trace(pace=10**9)
        for _ in range(400):
            trace.allocate(MIB)
        metrics = export(work, fold(trace) if is_folded else trace)
        growth = metrics.by("device", "device_growth_bytes_per_second")
        assert growth == {} if is_folded else growth["cuda:0"] > 0


@pytest.mark.parametrize("seconds_of_detail, is_known", [(20, False), (100, True)])
def test_a_device_is_not_said_never_to_fill_just_after_a_fold(work, seconds_of_detail, is_known):
    trace = Trace(pace=10**9)
    trace.allocate(MIB)
    fold(trace)
    for _ in range(seconds_of_detail // 2):
        trace.free(trace.allocate(MIB))
    metrics = export(work, trace)
    until_full = metrics.by("device", "device_time_until_full_seconds")
    assert until_full == ({"cuda:0": math.inf} if is_known else {})
    assert metrics.by("device", "device_growth_bytes_per_second") == ({"cuda:0": 0} if is_known else {})


def test_each_failure_for_want_of_memory_counts_and_no_other(work):
    work.trace(work.compile("short", SHORT))
    refold(work)
    assert [export(work, trace).one("out_of_memory_errors") for trace in ("whole", "bounded")] == [2000] * 2


def test_a_follower_stays_exact_across_folds_and_after_being_overtaken(work):
    gauges = work.path / "gpu.prom"

    def catch_up():
        def is_there():
            samples = Metrics(gauges.read_text()).all("device_used_bytes") if gauges.exists() else []
            return [sample.value for sample in samples] == [service.rounds * BLOCK]
        wait_until(is_there)
        return Metrics(gauges.read_text())

    with Service(work) as service, follow(work, ".") as follower:
        while not service.folds:
            service.advance()
            catch_up()
        service.advance()
        assert not catch_up().all("coarse_until_timestamp_seconds")
        for _ in range(2):
            follower.send_signal(signal.SIGSTOP)
            service.fold(3)
            follower.send_signal(signal.SIGCONT)
            metrics = catch_up()
            assert metrics.all("coarse_until_timestamp_seconds") and metrics.one("incomplete_processes") == 0
        follower.terminate()
        errors = follower.communicate()[1]
        assert [errors.count(words) for words in ("is coarse for its first", "a coarse part has")] == [1, 1]

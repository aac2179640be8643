"""The detectors on running programs: the four samples, and healthy programs that resemble faults."""

import pytest

from harness import GIB, KIB, MIB, PROGRAMS, ROOT, SAMPLES, SHIM, kinds, line_of, only, top

PATTERNS = PROGRAMS / "patterns"
MACHINE = {"POCL_MEMORY_LIMIT": 1, "SIM_CUDA_DEVICES": 16}
LAZY_DRIVER = {"LD_PRELOAD": f"{SHIM} {PROGRAMS}/liblazy_opencl.so", "LAZY_OPENCL_MIB": 256}


def line(sample, marker="the fault"):
    return line_of(f"samples/{sample}.c", f"/* {marker} */")


def pattern_line(marker):
    return line_of("tests/programs/patterns.c", f"/* {marker} */")


def test_a_shared_cache_falls_into_a_collection_loop(work):
    work.trace(SAMPLES / "shared_cache", **MACHINE)
    document = work.json("check", status=1)
    assert kinds(document, failing=True) == ["gc-loop", "over-capacity"] and work.totals()["failures"] == 0
    loop = only(document, "gc-loop")
    assert (
        top(loop)["line"] == line("shared_cache") and top(loop["related"][0])["function"] == "collect_garbage"
    )
    # Of 16 x 50 allocations, those that find nothing cached to free first are no cycle.
    assert 400 <= loop["count"] < 800 and loop["bytes"] == loop["count"] * 4 * MIB and 0 < loop["driver_ns"]
    excess = only(document, "over-capacity")
    assert excess["bytes"] >= 1600 * MIB and excess["bytes"] == sum(
        thread["bytes"] for thread in excess["threads"]
    )
    assert (len(excess["threads"]), excess["threads_that_fit"]) == (16, GIB // (104 * MIB))


@pytest.mark.parametrize(
    "variables, call",
    [({"GPUTRACE_DEVICE_MEMORY": "256M"}, "clCreateBuffer"), (LAZY_DRIVER, "clEnqueueWriteBuffer")],
)
def test_a_training_loop_leaks_until_another_call_fails(work, variables, call):
    work.trace(SAMPLES / "training", status=1, **variables)
    fatal = only(work.json("oom", status=1), "fatal")
    assert (fatal["call"], fatal["blame"], fatal["bytes"] in (4 * MIB, 8 * MIB)) == (call, "leak", True)
    assert top(fatal["related"][0])["line"] == line("training") and fatal["related"][0]["role"] == "holder"
    document = work.json("check", status=1)
    assert only(document, "fatal")["caused_by"] == only(document, "growing")["fingerprint"]
    text = work.report("check").stdout
    assert "\nfatal:" not in text and "Hence fatal:" in text, "one root cause is told once"


def test_instances_pile_up_behind_one_that_stalls(work):
    work.trace(SAMPLES / "instances", **MACHINE)
    (excess,) = work.json("check", status=1)["findings"]
    assert (excess["kind"], excess["bytes"], excess["threads_that_fit"]) == ("over-capacity", 1600 * MIB, 2)
    assert (
        top(excess)["line"] == line("instances") and len({thread["pid"] for thread in excess["threads"]}) == 4
    )
    assert kinds(work.json("oversub", "--capacity", "2G", status=0)) == []


def test_streams_on_every_device_helpers_on_one_and_dying_workers(work):
    work.trace(SAMPLES / "many_devices", **MACHINE)
    document = work.json("check", status=1)
    leak = only(document, "growing")
    assert (leak["count"], len(leak["devices"]), top(leak)["line"]) == (64, 16, line("many_devices"))
    assert all(thread["ended"] for thread in leak["threads"]) and "64 threads ended" in leak["advice"][-1]
    assert "64 threads ended and left 32 GiB" in work.report("oversub", status=0).stdout
    imbalances = {
        top(finding)["line"]: finding for finding in document["findings"] if finding["kind"] == "imbalance"
    }
    assert imbalances[line("many_devices", "the streams")]["count"] >= 16 * 32
    assert imbalances[line("many_devices", "the helpers")]["devices"] == ["cuda:0"]
    assert max(thread["streams"] for thread in work.json("summary")["threads"]) == 16 * 32


@pytest.mark.parametrize(
    "sample, variables",
    [("shared_cache", {}), ("training", LAZY_DRIVER), ("instances", {}), ("many_devices", {})],
)
def test_the_fixed_twins_pass(work, sample, variables):
    work.trace(SAMPLES / f"{sample}_fixed", **MACHINE, **variables)
    assert set(kinds(work.json("check", status=0))) <= {"churn", "latent"}


@pytest.mark.parametrize(
    "scenario, allowed",
    [
        ("warm_up", {"churn"}),
        ("lru_cache", {"churn"}),
        ("reallocation", set()),
        ("trimmed_pool", set()),
        ("producer_consumer", {"sawtooth"}),
        ("plain_loop", {"churn"}),
        ("flush_and_retry", {"recovered"}),
    ],
)
def test_no_false_alarm(work, scenario, allowed):
    work.trace(PATTERNS, scenario, "fixed", SIM_CUDA_MEMORY=100 * MIB)
    assert set(kinds(work.json("check", status=0))) <= allowed


def test_a_plain_loop_is_churn(work):
    work.trace(PATTERNS, "plain_loop")
    (churn,) = work.json("thrash", status=0)["findings"]
    events = work.events()
    in_calls = sum(
        event["duration_ns"] or 0 for event in events if event["event"] in ("allocate", "release", "result")
    )
    unpaired = next(e for e in events if e["event"] == "allocate")["duration_ns"] + events[-1]["duration_ns"]
    assert (churn["kind"], churn["count"], churn["bytes"], churn["driver_ns"]) == (
        "churn",
        999,
        999 * MIB,
        in_calls - unpaired,
    )
    work.report("thrash", "--fail-on", "churn", status=1)


def test_a_resize_that_frees_only_sometimes_grows(work):
    work.trace(PATTERNS, "reallocation")
    finding = only(work.json("leaks", status=1), "growing")
    assert finding["bytes"] == sum(size - 1 for size in range(3, 300, 3)) * KIB


def test_flush_and_retry(work):
    work.trace(PATTERNS, "flush_and_retry", SIM_CUDA_MEMORY=100 * MIB)
    document = work.json("check", status=1)
    loop = only(document, "flush-retry")
    assert (loop["count"], loop["bytes"]) == (30, sum(range(61, 91)) * MIB) and kinds(
        document, failing=True
    ) == ["flush-retry"]
    assert (top(loop)["line"], top(loop["related"][0])["line"]) == (
        pattern_line("the retry"),
        pattern_line("the flush"),
    )
    assert only(document, "recovered")["caused_by"] == loop["fingerprint"]


def test_marks_bound_the_report(work):
    work.trace(PATTERNS, "marked_steps")
    (finding,) = work.json("leaks", "--from", "step-10", "--to", "step-20", status=1)["findings"]
    assert (finding["count"], finding["bytes"]) == (10, sum(range(11, 21)) * KIB)
    assert "no mark" in work.report("leaks", "--from", "step-99", status=2).stderr


def test_a_leak_inside_a_pool_is_found_at_its_caller(work):
    work.trace(PATTERNS, "annotated_pool")
    document, summary = work.json("leaks", status=1), work.json("summary")
    leak, slabs = only(document, "growing"), [f for f in document["findings"] if f["kind"] == "cached"]
    assert (leak["bytes"], leak["devices"], leak["stack"][0]["function"]) == (
        159 * 64 * KIB,
        ["cuda:0"],
        "pool_take",
    )
    assert pattern_line("the pool's caller") in [frame["line"] for frame in leak["stack"][:2]]
    assert (
        sum(f["bytes"] for f in slabs)
        == summary["devices"][0]["peak_bytes"]
        == summary["totals"]["allocated_bytes"]
        == 10 * MIB
    )
    assert (summary["pools"][0]["used_bytes"], summary["pools"][0]["reserved_bytes"]) == (
        159 * 64 * KIB,
        10 * MIB,
    )


def test_a_healthy_pool_only_has_cached_slabs(work):
    work.trace(PATTERNS, "annotated_pool", "fixed")
    assert kinds(work.json("check", status=0)) == ["cached"]


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("cc", ["-std=c99", "-pedantic"]),
        ("cc", ["-O2", "-fno-pie", "-no-pie"]),
        ("cc", ["-O2", "-masm=intel"]),
        ("c++", ["-O2", "-x", "c++"]),
        ("clang", ["-O2"]),
    ],
)
def test_the_header_needs_no_library(work, compiler, flags):
    (work.path / "app.c").write_text(
        "#include <gputrace.h>\nint main(void) { void (*mark)(const char *) = gputrace_mark; "
        'mark("one"); gputrace_mark("two"); return 0; }\n'
    )
    work.run(
        compiler, *flags, "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "app.c", "-o", "app", status=0
    )
    work.run("./app", status=0)
    assert work.files() == ["app", "app.c"]
    work.trace("./app")
    assert [mark["name"] for mark in work.json("summary")["marks"]] == ["one", "two"]

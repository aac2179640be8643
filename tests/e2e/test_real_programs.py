"""Programs that nobody here wrote, against PoCL's own log."""

import re

import pytest

from harness import PROGRAMS, PYTHON, ROOT, kinds, line_of, need, only, top

CLIENTS = ROOT / "tests/e2e/clients"
FFMPEG = (
    "ffmpeg -v error -nostdin -init_hw_device opencl=o:0.0 -filter_hw_device o "
    "-f lavfi -i testsrc=s=320x240:r=10:d=2 "
    "-vf format=yuv420p,hwupload,avgblur_opencl,hwdownload,format=yuv420p -f framemd5 -"
).split()
OPENCV = {"OPENCV_OPENCL_DEVICE": ":CPU:"}


def pocl_ledger(log):
    """Allocations, their bytes, and the bytes of those that PoCL never freed."""
    live, count, total = {}, 0, 0
    for line in log.splitlines():
        made = re.search(r"Created (?:Buffer|Image) \d+ \((0x\w+)\).*?SIZE (\d+)", line)
        shared = re.search(r"Allocated SVM: PTR (0x\w+), SIZE (\d+)", line)
        freed = re.search(r"Free Memory Object \d+ \((0x\w+)\)", line)
        if made or shared:
            count, total = count + 1, total + int((made or shared)[2])
        # PoCL does not log the freeing of shared virtual memory, and the one client that uses it frees all.
        if made:
            live[made[1]] = int(made[2])
        elif freed:
            live.pop(freed[1], None)
    return count, total, sorted(live.values())


def without_numbers(text):
    return re.sub(r"[\d.e+-]+", "", text)


def check_against_pocl(work, command, same=str, **variables):
    need(str(command[0]))
    plain = work.run(*command, timeout=300, **variables)
    traced = work.trace(
        *command, status=plain.returncode, timeout=300, POCL_DEBUG="memory,refcounts", **variables
    )
    assert same(traced.stdout) == same(plain.stdout) and plain.stdout and "gputrace" not in traced.stderr
    count, total, live = pocl_ledger(traced.stderr)
    totals = work.totals()
    assert (totals["allocations"], totals["allocated_bytes"]) == (count, total) and count
    assert (totals["live_count"], totals["live_bytes"]) == (len(live), sum(live))
    return totals


@pytest.mark.parametrize(
    "command, same, figures",
    [
        (["clblast_test_xaxpy"], str, (2016, 21_066_048, 1_863_616)),
        ("clFFT-client -c -x 1024 -p 2".split(), without_numbers, (3, 16_512, 16_512)),
        (FFMPEG, str, (9, 345_600, 345_600)),
        ("clpeak --kernel-latency".split(), without_numbers, None),
        ([PROGRAMS / "viennacl"], str, None),
        ([PYTHON, CLIENTS / "pyopencl_client.py", "plain"], str, None),
        ([PYTHON, CLIENTS / "pyopencl_client.py", "pooled"], str, None),
        ([PYTHON, CLIENTS / "pyopencl_client.py", "svm"], str, (10, 55_000, 10_000)),
        ([PYTHON, CLIENTS / "opencv_client.py", "blur"], str, None),
    ],
    ids="clblast clfft ffmpeg clpeak viennacl pyopencl pyopencl-pooled pyopencl-svm opencv".split(),
)
def test_healthy_programs_are_counted_exactly_and_pass(work, command, same, figures):
    totals = check_against_pocl(work, command, same, **OPENCV)
    assert figures in (None, (totals["allocations"], totals["allocated_bytes"], totals["peak_bytes"]))
    assert work.json("check", status=0)["warnings"] == []


def test_opencv_keeps_a_plan_for_every_transform_length(work):
    never_freed = check_against_pocl(work, [PYTHON, CLIENTS / "opencv_client.py", "dft"], **OPENCV)[
        "live_count"
    ]
    (finding,) = work.json("leaks", status=1)["findings"]
    assert finding["kind"] == "growing", "and the programs that it compiles and keeps are no finding"
    assert (finding["count"], top(finding)["line"]) == (
        never_freed,
        line_of("tests/e2e/clients/opencv_client.py", "a plan for"),
    )


def test_java_through_jna(work):
    need("javac")
    classes = "/usr/share/java/jna.jar:."
    work.run("javac", "-cp", classes, "-d", ".", *(ROOT / "samples/java").glob("*.java"), status=0)
    check_against_pocl(work, ["java", "-cp", classes, "FixedTraining"])
    work.report("check", status=0)


@pytest.mark.parametrize("mode, expected", [("cycles", ["sawtooth"]), ("backward", [])])
def test_pythons_cycle_collector_makes_a_sawtooth(work, mode, expected):
    work.trace(PYTHON, CLIENTS / "pyopencl_client.py", mode)
    document = work.json("thrash", status=0)
    assert [kind for kind in kinds(document) if kind != "churn"] == expected
    assert not expected or "cycle collector" in only(document, "sawtooth")["advice"][0]

"""The vendors' functions that the analyzer knows, against the exports of the real libraries.

tests/data/vendor-exports.txt has those of CUDA 13.0, cuDNN 9.19 and NCCL 2.28.
The script list_vendor_exports.sh wrote it.
"""
import re
import subprocess

from harness import ROOT

OPENCL_LIBRARIES = ["libclFFT.so.2", "libclblast.so.1"]
EXPORTS = [line.split() for line in (ROOT / "tests/data/vendor-exports.txt").read_text().splitlines()]


def rows_of_set_ups(*starts):
    """Returns the patterns and the destroy function of each row whose destroy function begins so."""
    source = (ROOT / "analyzer/known/libraries.c").read_text().split("set_ups[] = {")[1].split("};")[0]
    rows = re.findall(r'\{"([^"]+)",\s+(?:"[^"]+"|NULL),\s+"[^"]+",\s+"(\w+)"', source)
    # A row that is known only by its file names no function that makes a handle.
    assert len(rows) == source.count("},") - source.count("{NULL,")
    return [(patterns.replace("^", "").split("|"), destroy) for patterns, destroy in rows
            if destroy.startswith(starts)]


def assert_all_exist(rows, names):
    assert rows
    for starts, destroy in rows:
        assert destroy in names or f"{destroy}_v2" in names
        for start in starts:
            assert any(name.startswith(start) for name in names), start


def test_nvidias_functions_are_real_ones():
    assert_all_exist(rows_of_set_ups("cu", "nccl"), {name for _, _, name in EXPORTS})


def test_a_weak_name_is_also_known_by_the_strong_one_that_a_stack_shows():
    starts = tuple(start for row in rows_of_set_ups("cu", "nccl") for start in row[0])
    weak = [name for _, binding, name in EXPORTS if binding == "W" and name.startswith(starts)]
    assert "ncclCommInitRank" in weak
    assert [name for name in weak if not f"p{name}".startswith(starts)] == []


def test_the_opencl_libraries_functions_are_real_ones():
    text = ""
    for library in OPENCL_LIBRARIES:
        path = subprocess.check_output(["cc", f"-print-file-name={library}"], text=True).strip()
        text += subprocess.check_output(["nm", "-DC", "--defined-only", path], text=True)
    assert_all_exist(rows_of_set_ups("clfft", "CLBlast"), set(re.findall(r"[\w:]+", text)))

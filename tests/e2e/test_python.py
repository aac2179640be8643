"""Python frames, on every installed CPython. The scripts note their own tracebacks, which are the oracle."""
import itertools
import sys
from pathlib import Path

import pytest
from harness import KIB, PYTHON, ROOT, SIM, kinds, line_of, missing, only, top

sys.path.insert(0, str(ROOT / "tests/languages"))
import runtimes  # noqa: E402
from sites import by_block_size, frames, noted_stacks  # noqa: E402

SCRIPTS = runtimes.HERE / "python"
DRIVER = SIM / "libcuda.so.1"
SUPPORTED = [python for python in runtimes.pythons() if python.is_supported]
UNSUPPORTED = [python for python in runtimes.pythons() if not python.is_supported]
NOTICE = "its stacks are native only"
MOST_CTYPES_FRAMES = 8


def on(pythons):
    return pytest.mark.parametrize("python", pythons, ids=lambda python: python.name)


def trace_script(work, python, script, *arguments, **options):
    """The program's result, and its leaks by block size."""
    result = work.trace(python.path, "-B", SCRIPTS / script, *arguments, **options)
    return result, by_block_size(work.json("leaks")["findings"])


def outline(finding):
    """Python functions by name, and each run of native frames by the start of its module's name."""
    names = [frame["function"] if frame["lang"] == "python" else Path(frame["module"]).name.split(".")[0]
             for frame in finding["stack"]]
    # libffi may be part of _ctypes, and _ctypes part of the interpreter.
    names = [name for name in names if not name.startswith(("libffi", "_ctypes"))]
    return [name for name, _ in itertools.groupby(names)]


def test_the_interpreters_are_installed():
    absent = set(runtimes.SUPPORTED_RELEASES) - {python.release for python in SUPPORTED}
    if absent:
        missing("Python " + ", ".join(sorted(absent)))
    if not UNSUPPORTED:
        missing("a Python outside the supported range")


@on(SUPPORTED)
def test_offsets_agree_with_the_headers(work, python):
    headers = Path(python.settings["INCLUDEPY"])
    if not (headers / "Python.h").exists():
        missing(headers / "Python.h")
    check = runtimes.compile_c(work.path / "check", "-isystem", headers, runtimes.HERE / "python_layout.c")
    work.run(check, status=0)


@on(SUPPORTED)
def test_every_instruction_has_the_line_that_python_gives_it(work, python):
    reader = runtimes.compile_c(work.path / "lines.so", "-shared", "-fPIC",
                                ROOT / "shim/stack/python_lines.c")
    compared = work.run(python.path, "-B", SCRIPTS / "line_tables.py", reader, status=0).stdout
    assert int(compared) > 4000


@on(SUPPORTED)
def test_stacks_equal_tracebacks(work, python):
    result, sites = trace_script(work, python, "shapes.py")
    noted = noted_stacks(result.stdout)
    assert len(noted) == 12 + 16
    assert {size: frames(site, "python") for size, site in sites.items()} == noted
    assert result.stderr == ""
    assert outline(sites[1]) == ["two_lines", "<module>", "libc"]
    # Python called qsort, which called Python.
    assert outline(sites[11]) == ["compare", "compare_by_way_of_python", "libc", "through_qsort", "<module>",
                                  "libc"]


@on(SUPPORTED)
def test_workers_leak_on_one_of_two_lines(work, python):
    result, sites = trace_script(work, python, "workers.py", "leak")
    [site] = sites.values()
    assert (site["count"], site["bytes"]) == (4 * 50, 4 * 50 * 4096)
    assert frames(site, "python") == noted_stacks(result.stdout)[4096]
    assert top(site)["line"] == line_of(SCRIPTS / "workers.py", "cuMemAlloc_v2(kept")
    assert {thread["name"] for thread in site["threads"]} == {
        "a name longer than the kernel's", "läufer-大", "with a dict", "with a big dict"}


@on([python for python in SUPPORTED if python.minor >= 13])
def test_many_threads_in_one_function_have_their_own_lines(work, python):
    result, sites = trace_script(work, python, "crowd.py")
    noted = noted_stacks(result.stdout)
    assert {size: frames(site, "python") for size, site in sites.items()} == noted
    assert {size: site["count"] for size, site in sites.items()} == {1: 20 * 50, 2: 20 * 50}


@on(SUPPORTED)
def test_workers_that_free_are_clean(work, python):
    assert trace_script(work, python, "workers.py", "clean")[1] == {}
    assert work.totals()["allocations"] == 2 * 4 * 50


@on(SUPPORTED)
@pytest.mark.parametrize("levels, depth", [(300, 128), (60, 128), (60, 24)])
def test_a_deep_stack_keeps_its_innermost_frames(work, python, levels, depth):
    result, sites = trace_script(work, python, "deep.py", levels, GPUTRACE_DEPTH=depth)
    noted, kept = noted_stacks(result.stdout)[1], frames(sites[1], "python")
    assert len(noted) == levels + 2
    assert kept == noted[:len(kept)]
    assert min(len(noted), depth - MOST_CTYPES_FRAMES) <= len(kept) < depth


@on(SUPPORTED)
def test_fork_and_shutdown_with_threads_allocating(work, python):
    spin = runtimes.compile_c(work.path / "spin.so", "-shared", "-fPIC", runtimes.HERE / "spin.c", DRIVER)
    command = [python.path, "-B", "-Wignore", SCRIPTS / "lifecycle.py", spin]
    plain = work.run(*command, status=7)
    traced = work.trace(*command, status=7)
    assert (traced.stdout, traced.stderr) == (plain.stdout, "allocated in finalization\n")
    sites = by_block_size([f for f in work.json("leaks")["findings"] if f["bytes"] // f["count"] >= 1000])
    noted = noted_stacks(traced.stdout)
    assert {size: frames(site, "python") for size, site in sites.items()} == {**noted, 3000: []}
    assert sorted(noted) == [1000, 2000]


@on(SUPPORTED)
@pytest.mark.parametrize("ending, kind", [("returns", "growing"), ("exits", "growing"),
                                          ("clears", "accumulating")])
def test_a_list_that_only_finalization_frees_is_a_leak(work, python, ending, kind):
    work.trace(python.path, "-B", SCRIPTS / "finalized.py", ending)
    assert [(f["kind"], f["count"]) for f in work.json("leaks")["findings"]] == [(kind, 50)]
    assert work.totals()["live_bytes"] == 0


@on([python for python in SUPPORTED if python.settings["Py_ENABLE_SHARED"]])
def test_an_embedding_application_keeps_its_own_frames(work, python):
    folder = python.settings["LIBDIR"]
    program = runtimes.compile_c(work.path / "application", "-O0", "-isystem", python.settings["INCLUDEPY"],
                                 runtimes.HERE / "embedding.c", Path(folder) / python.settings["INSTSONAME"],
                                 DRIVER, f"-Wl,-rpath,{folder}")
    work.trace(program, SCRIPTS / "deep.py", 0, PYTHONHOME=python.settings["prefix"],
               PYTHONDONTWRITEBYTECODE=1)
    sites = by_block_size(work.json("leaks")["findings"])
    assert outline(sites[1]) == ["descend", "<module>", "application", "libc", "application"]
    assert outline(sites[1000]) == outline(sites[2000]) == ["application", "libc", "application"]


@pytest.mark.parametrize("version", ["3.99.0", "2.7.18", "3.13.0b1", "3.12.0", "3.14.0", "3.15.0"])
def test_an_unknown_version_or_build_is_left_alone(work, version):
    program = runtimes.compile_c(work.path / "python", "-rdynamic", f'-DPYTHON="{version}"',
                                 runtimes.HERE / "unknown_runtime.c", DRIVER)
    [line] = work.trace(program).stderr.splitlines()
    assert NOTICE in line and f"({version})" in line
    document = work.json("leaks")
    assert sum(NOTICE in warning for warning in document["warnings"]) == 1
    assert sorted(by_block_size(document["findings"])) == [1, 2]


@on(UNSUPPORTED)
def test_an_unsupported_interpreter_keeps_native_stacks(work, python):
    result, sites = trace_script(work, python, "deep.py", 3)
    assert result.stderr.count(NOTICE) == 1
    assert {frame["lang"] for frame in sites[1]["stack"]} == {"native"}


# OpenCV uses only GPUs unless told, and its pool would keep a freed buffer.
OPENCV = {"OPENCV_OPENCL_DEVICE": ":CPU:", "OPENCV_OPENCL_BUFFERPOOL_LIMIT": 0}


@pytest.mark.parametrize("script", ["pyopencl_leak.py", "umat_leak.py"])
def test_an_opencl_library_leaks_on_one_of_two_lines(work, script):
    work.trace(PYTHON, SCRIPTS / script, "leak", **OPENCV)
    document = work.json("leaks")
    site = only(document, "growing")
    assert kinds(document) == ["growing"]
    assert (site["count"], site["bytes"]) == (40, 40 * 64 * KIB)
    assert (top(site)["function"], top(site)["line"]) == ("step", line_of(SCRIPTS / script, "# leaks"))


@pytest.mark.parametrize("script", ["pyopencl_leak.py", "umat_leak.py"])
def test_an_opencl_library_that_frees_is_clean(work, script):
    work.trace(PYTHON, SCRIPTS / script, "clean", **OPENCV)
    assert kinds(work.json("leaks", status=0)) == []
    assert work.totals()["allocations"] == 2 * 40

"""Notebooks, in a real ipykernel with PyOpenCL. Sizes and lines are known from the cells themselves."""
import html.parser
import json
import os
import signal
import socket
import sys
import time

import pytest
from harness import GPUTRACE, MIB, PYTHON, ROOT, SHIM, Workspace, kinds, only

sys.path.insert(0, str(ROOT / "tests/notebook"))
import kernels  # noqa: E402
from kernels import cell_lines  # noqa: E402

SET_UP = """
    import pyopencl
    context = pyopencl.create_some_context(interactive=False)
    def make(mebibytes):
        return pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, mebibytes << 20)
"""
MAKE = (1, 4)
LOOP = """
    history = []
    for step in range(50):
        scratch = make(2)
        history.append(make(1){})
"""
LEAKING, HEALTHY = LOOP.format(""), LOOP.format(".size")


def live_bytes(kernel):
    return kernel.json("summary")["totals"]["live_bytes"]


def rows(report):
    return {row["name"]: (row["count"], row["left_bytes"]) for row in report["ranges"]}


def held(kernel, size):
    [finding] = [finding for finding in kernel.json("leaks")["findings"] if finding["bytes"] == size]
    return finding


def test_a_leaking_cell_is_named_at_once_after_idling_and_later(work):
    def check(document, text):
        leak = only(document, "growing")
        assert (leak["bytes"], cell_lines(leak)) == (50 * MIB, [MAKE, (3, 4)])
        assert [share["name"] for share in leak["ranges"]] == ["cell 3"]
        assert "cell 3, line 4\n      | history.append(make(1))\n" in text
        assert "IPython" not in json.dumps(leak) and text.count("FAIL: 50 MiB leaked at 1 site") == 1

    with kernels.started(work) as kernel:
        for cell in SET_UP, "weights = make(8)", LEAKING:
            kernel.run(cell)
        check(kernel.json("check"), kernel.run("%gputrace").stdout)
        # Far longer than the leak took. No result depends on how long it is.
        time.sleep(2)
        kernel.run("print(len(history))")
        check(kernel.json("check"), kernel.run("%gputrace").stdout)
    [trace] = kernels.recorded_traces(work)
    check(work.json("check", trace=trace, status=1), work.report("check", trace=trace).stdout)
    work.report("pack", "-o", "packed.bin", trace=trace, status=0)
    check(work.json("check", trace="packed.bin"), work.report("check", trace="packed.bin").stdout)
    assert "history.append" not in work.report("check", "--no-source", trace=trace).stdout


def test_a_healthy_notebook_passes(work):
    with kernels.started(work) as kernel:
        assert kernel.run("%gputrace").stdout.splitlines()[-1].startswith("INCONCLUSIVE")
        for cell in SET_UP, "weights = make(8)", *[HEALTHY, "weights"] * 4:
            assert kernel.run(cell).stderr == ""
        assert kernel.run("%gputrace").stdout.splitlines()[-1].startswith("PASS")
    [trace] = kernels.recorded_traces(work)
    assert kinds(work.json("check", trace=trace, status=0), failing=True) == []
    assert list((work.path / "notebooks").iterdir()) == []


@pytest.mark.parametrize("kept, sizes", [("make(8)", [12 * 8 * MIB]), ("make(8).size", [])])
def test_a_cell_that_keeps_a_block_at_each_run_is_noted_after_much_other_work(work, kept, sizes):
    with kernels.started(work) as kernel:
        for cell in SET_UP, "runs = []", *[f"runs.append({kept}); make(1).release()"] * 12, HEALTHY:
            kernel.run(cell)
    [trace] = kernels.recorded_traces(work)
    findings = work.json("check", trace=trace, status=0)["findings"]
    assert [finding["bytes"] for finding in findings if finding["kind"] == "accumulating"] == sizes
    assert ("its cell was run more than once" in json.dumps(findings)) == bool(sizes)


@pytest.mark.parametrize("last_line, is_shown", [("make(8)", True), ("runs.append(make(8))", False)])
def test_a_saved_trace_says_that_the_value_of_a_last_line_is_kept(work, last_line, is_shown):
    with kernels.started(work) as kernel:
        for cell in SET_UP, "runs = []", *[f"make(1).release()\n{last_line}\n"] * 24:
            kernel.run(cell)
    [trace] = kernels.recorded_traces(work)
    leak = only(work.json("check", trace=trace), "growing")
    assert ("Out[n]" in " ".join(leak["advice"])) == is_shown


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    with kernels.started(Workspace(tmp_path_factory.mktemp("kernel"))) as kernel:
        kernel.run(SET_UP)
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    """Its tests use sizes of their own, and leave nothing for IPython to keep."""
    yield shared_kernel
    shared_kernel.run("%gputrace release")


@pytest.mark.parametrize("size, cell, line", [
    (3, "%%time\npass\nkept_3 = make(3)", 3),
    (5, "pass\n%time kept_5 = make(5)", 2),
    (6, "import asyncio\nawait asyncio.sleep(0)\nkept_6 = make(6)", 3),
    (7, "!true\n%pwd\nkept_7 = make(7)  # größe <b>", 3),
    (9, "# a long cell\n" * 2000 + "kept_9 = make(9)", 2001),
], ids=["cell magic", "line magic", "await", "shell command", "long"])
def test_a_frame_has_its_cell_and_line(kernel, size, cell, line):
    number = kernel.run(cell).number
    assert cell_lines(held(kernel, size * MIB)) == [MAKE, (number, line)]
    shown = f"cell {number}, line {line}\n      | {cell.splitlines()[line - 1]}\n"
    assert shown in kernel.run("%gputrace leaks").stdout
    kernel.run(f"del kept_{size}")


def test_a_captured_cell_is_one_range(kernel):
    number = kernel.run("%%capture\nfirst = make(4)\nsecond = make(10)").number
    assert {cell for cell, _ in cell_lines(held(kernel, 10 * MIB))} == {1, number}
    assert rows(kernel.json("ranges"))[f"cell {number}"] == (1, 14 * MIB)
    kernel.run("del first, second")


def test_a_cell_counts_its_threads_and_survives_errors_and_open_ranges(kernel):
    threaded = kernel.run("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor() as pool:
            made = pool.submit(make, 11).result()
    """).number
    kernel.run("this is no Python at all", fails=True)
    failed = kernel.run("import gputrace\ngputrace.range('left open').__enter__()\n1 / 0", fails=True).number
    kernel.run("unnumbered = make(12)", silent=True)
    kernel.run("")
    last = kernel.run("gputrace.range('').__exit__()\nafterwards = make(13)").number
    table = rows(kernel.json("ranges"))
    assert [table[f"cell {n}"] for n in (threaded, failed, last)] == [(1, 11 * MIB), (1, 0), (1, 13 * MIB)]
    kernel.run("del made, unnumbered, afterwards")


@pytest.mark.parametrize("cell, piles_up", [("pile.append(make(15))", True), ("pile = [make(15)]", False)])
def test_a_cell_that_is_run_again_adds_up(kernel, cell, piles_up):
    kernel.run("pile = []")
    first, *_, last = [kernel.run(cell).number for _ in range(4)]
    assert rows(kernel.json("ranges"))[f"cell {first}"] == (4, 60 * MIB)
    report = kernel.run("%gputrace").stdout
    assert f"cell {first} (last run as {last}), line 1" in report
    assert (f"cell {first}: 60 MiB is still held from 4 runs" in report) == piles_up
    kernel.run("del pile")


def test_outputs_and_the_last_error_are_named_and_released(kernel):
    before = live_bytes(kernel)
    shown = kernel.run("{'result': make(16)}").number
    named = kernel.run("named = make(17)\nnamed").number
    plain = kernel.run("6 * 7").number
    kernel.run("def fail():\n    local, alias = make(18), named\n    raise ValueError\nfail()", fails=True)
    listed = [f"  Out[{shown}]: 16 MiB", "  the last error's traceback: 18 MiB"]
    assert kernel.run("%gputrace").stdout.split("variables holds:\n")[1].splitlines()[:3] == [
        *listed, "`%gputrace release` lets go of it."]
    assert live_bytes(kernel) == before + (16 + 17 + 18) * MIB
    assert kernel.run("%gputrace release").stdout.splitlines()[1:] == listed
    assert live_bytes(kernel) == before + 17 * MIB
    assert kernel.run(f"print(Out[{plain}], Out[{named}] is named)").stdout == "42 True\n"
    assert "IPython keeps" not in kernel.run("%gputrace").stdout
    kernel.run("del named")


def test_the_page_is_text_in_a_frame_of_its_own(kernel):
    class Tags(html.parser.HTMLParser):
        found = []

        def handle_starttag(self, tag, attributes):
            self.found.append((tag, dict(attributes)))

    kernel.run("""marked = make(19)  # "></iframe></script><img src=x>""")
    [page] = kernel.run("%gputrace html").pages
    Tags().feed(page)
    [(_, _), (tag, frame)] = Tags.found
    assert (tag, frame["sandbox"]) == ("iframe", "allow-scripts")
    assert "marked = make(19)" in frame["srcdoc"] and "<img src=x>" not in frame["srcdoc"]
    kernel.run("del marked")


@pytest.mark.parametrize("line, reason", [("nonsense", "unknown command"), ("--nonsense", "--nonsense"),
                                          ("leaks 'open", "No closing quotation"),
                                          ("release all", "takes no arguments"),
                                          ("export --format pprof", "-o FILE")])
def test_a_bad_argument_gets_one_clear_line(kernel, line, reason):
    output = kernel.run(f"%gputrace {line}", fails=True)
    assert output.error == "UsageError" and reason in output.stderr


def test_a_report_can_be_saved_in_the_home_folder_and_has_no_warning(kernel):
    kernel.run("%gputrace ranges -o ~/ranges.txt")
    saved = kernel.run("import pathlib\nprint((pathlib.Path.home() / 'ranges.txt').read_text())").stdout
    assert "cell 1" in saved and "still running" not in saved


def test_reloading_keeps_one_range_for_a_cell(kernel):
    kernel.run("%reload_ext gputrace")
    number = kernel.run("make(20).size").number
    assert rows(kernel.json("ranges"))[f"cell {number}"] == (1, 0)
    assert "release" in kernel.run("%gputrace --help").stdout


def test_each_start_of_a_kernel_has_its_own_trace(work):
    home = work.path / "100% mine"
    with kernels.started(work, "--traces", home) as kernel:
        kernel.run(SET_UP)
        kernel.run("first = make(1)")
        kernel.restart()
        kernel.run(SET_UP)
        kernel.run("second = make(2)")
        own = kernel.run("%gputrace trace").stdout.strip()
        kernel.manager.signal_kernel(signal.SIGKILL)
        kernel.manager.provisioner.process.wait()
    traces = kernels.recorded_traces(work, "--traces", home)
    assert [work.totals(trace=trace)["peak_bytes"] for trace in traces] == [MIB, 2 * MIB]
    assert str(traces[1]) == own
    assert "cell 2, line 1\n      | second = make(2)" in work.report("leaks", trace=traces[1]).stdout


def test_only_old_traces_of_ended_kernels_are_removed(work):
    home, host, no_pid = work.path / "home/.local/state/gputrace/kernels", socket.gethostname(), 1 << 23
    ended = [f"kernel-20200101T0000{second:02}Z-{host}-{no_pid}" for second in range(23)]
    others = [f"kernel-20190101T000000Z-{host}-{os.getpid()}", f"kernel-20190101T000000Z-far-{no_pid}", "own"]
    for name in ended + others:
        (home / name).mkdir(parents=True)
    kernels.command(work, "start", "--version")
    assert {name for name in ended + others if (home / name).exists()} == {*ended[3:], *others}


def test_a_kernel_starts_although_its_folder_cannot_be_made(work):
    (work.path / "file").touch()
    result = kernels.command(work, "start", "--traces", "file/traces", "--version", TMPDIR=work.path)
    assert "Not a directory" in result.stderr and len(list(work.path.glob("gputrace-*/kernel-*"))) == 1


def test_a_kernel_gets_a_shim_whose_path_has_a_space(work):
    (work.path / "my env").symlink_to(SHIM.parent)
    (work.path / "sitecustomize.py").write_text("import gputrace\nprint(gputrace.is_tracing())\n")
    result = kernels.command(work, "start", "--version", BUILD=work.path / "my env",
                             PYTHONPATH=f"{work.path}:{ROOT}/python")
    assert result.stdout.split()[:2] == ["False", "True"]


def test_without_the_shim_it_says_how_to_get_it(work):
    with kernels.started(work, is_plain=True) as kernel:
        assert "-m gputrace.notebook install" in kernel.run("%load_ext gputrace").stderr
        assert "-m gputrace.notebook install" in kernel.run("%gputrace", fails=True).stderr
    assert list((work.path / "notebooks").iterdir()) == []


def test_cells_from_before_the_extension_have_their_lines(work):
    with kernels.started(work, is_plain=True, before=["env", f"LD_PRELOAD={SHIM}"]) as kernel:
        for cell in SET_UP, "%load_ext gputrace", LEAKING:
            kernel.run(cell)
        assert cell_lines(only(kernel.json("leaks"), "growing")) == [MAKE, (3, 4)]


def test_ipython_in_a_terminal_under_the_gate(work):
    typed = ["%load_ext gputrace", "from pyopencl import Buffer, create_some_context",
             "context, kept = create_some_context(False), []",
             "for _ in range(50):", "    scratch = Buffer(context, 1, 8)",
             "    kept.append(Buffer(context, 1, 99))", ""]
    result = work.run(GPUTRACE, "run", "--check", "--", PYTHON, "-m", "IPython", "--simple-prompt",
                      input="\n".join(typed) + "\n", status=1, **kernels.variables_of(work))
    assert "cell 4, line 3\n      | kept.append(Buffer(context, 1, 99))" in result.stdout

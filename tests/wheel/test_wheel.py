"""The wheel, installed by pip on a machine that has only glibc and Python."""
import platform
import re
import shutil
import signal
import zipfile
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from bare_machine import OLD_SYSROOT, BareMachine, copy_old_glibc, copy_system_glibc
from harness import BUILD, GPUTRACE, MIB, ROOT, Workspace, line_of, need, only, top
from portability import build_client, check_client_trace, make
from terminal import Terminal

HERE = Path(__file__).parent
GLIBC_LIBRARIES = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux[\w-]*)\.so\.\d")
# conda-forge's old glibc is only used on x86-64.
GLIBCS = ["2.17", "system"] if platform.machine() == "x86_64" else ["system"]


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """The prefix of the oldest Python that the wheel is for. conda-forge's needs only glibc 2.17."""
    work = Workspace(tmp_path_factory.mktemp("python"))
    work.run(need("micromamba"), "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix",
             work.path / "3.8", "python=3.8", status=0, timeout=600, CONDA_OVERRIDE_GLIBC="2.17")
    return work.path / "3.8"


@pytest.fixture(scope="session", params=GLIBCS)
def installed(request, tmp_path_factory, python):
    """A wheel for one glibc, a virtual environment that has it, and a root folder with that glibc."""
    work = Workspace(tmp_path_factory.mktemp("installed"))
    make(work, "wheel", f"BUILD={BUILD}", f"WHEEL_GLIBC={request.param}", f"DIST={work.path}")
    [wheel] = work.path.glob("*.whl")
    root, venv = tmp_path_factory.mktemp("root"), work.path / "venv"
    (copy_old_glibc if request.param == "2.17" else copy_system_glibc)(root)
    bare = BareMachine(work.path, root, [python], venv)
    bare.run(python / "bin/python", "-m", "venv", venv, status=0)
    bare.run("pip", "install", "--no-index", wheel, status=0)
    # Only the real machine reaches a package index.
    work.run(venv / "bin/pip", "install", "-r", HERE / "requirements.txt", status=0, timeout=600)
    old = [f"--sysroot={OLD_SYSROOT}", *(f"-{flag}{OLD_SYSROOT}/usr/lib64" for flag in "BL"),
           f"-L{OLD_SYSROOT}/lib64"]
    return SimpleNamespace(wheel=wheel, root=root, venv=venv, glibc=request.param,
                           compiler=["cc", *(old if request.param == "2.17" else []), "-Wl,-rpath,$ORIGIN"])


@pytest.fixture
def bare(work, installed, python):
    """The bare machine. Its working folder has `client`, a libcuda.so.1 and the scripts that call it."""
    build_client(work, *installed.compiler)
    shutil.copytree(HERE / "scripts", work.path, dirs_exist_ok=True)
    return BareMachine(work.path, installed.root, [python, installed.venv], installed.venv)


def test_the_machine_is_bare(bare):
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    bare.run("python", "-c", script, "libm.so.6", status=0)
    for name in "libglib-2.0.so.0", "libdw.so.1", "libelf.so.1", "libcjson.so.1":
        assert "cannot open shared object" in bare.run("python", "-c", script, name, status=1).stderr
    bare.run("python", "-c", f"import os; assert not os.path.exists({str(ROOT / 'Makefile')!r})", status=0)


def test_it_finds_a_leak_and_writes_the_html_report(bare):
    result = bare.run("gputrace", "run", "--check", "--", "python", "frames.py", "keep", status=1)
    assert "kept.append(allocate(MIB))" in result.stdout + result.stderr
    finding = only(bare.json("leaks", status=1), "growing")
    assert finding["bytes"] == 300 * MIB
    assert line_of(HERE / "scripts/frames.py", "kept.append") in [frame["line"] for frame in finding["stack"]]
    bare.report("html", "-o", "report.html")
    page = (bare.path / "report.html").read_text()
    assert "kept.append(allocate(MIB))" in page and "d3.select" in page and page.rstrip().endswith("</html>")


def test_a_healthy_program_passes(bare):
    bare.run("gputrace", "run", "--check", "--", "python", "frames.py", "free", status=0)
    assert bare.totals()["frees"] == 300


def test_pytest_finds_the_plugin(bare):
    bare.run("pytest", "suite.py", "--strict-markers", status=0)
    bare.run("pytest", "suite.py", "--gputrace", "--junitxml", "results.xml", status=1)
    cases = ElementTree.parse(bare.path / "results.xml").iter("testcase")
    failures = {case.get("name"): [problem.text for problem in case.iter("failure")] for case in cases}
    assert {name: len(texts) for name, texts in failures.items()} == {"test_keeps": 1, "test_frees": 0}
    assert "8 MiB" in failures["test_keeps"][0] and "kept.append(allocate" in failures["test_keeps"][0]


def test_the_package_is_whole_and_compiles_in_the_oldest_python(bare, installed):
    [package] = installed.venv.glob("lib/python*/site-packages/gputrace")
    assert (package / "py.typed").exists()
    bare.run("python", "-m", "compileall", "-qf", package, status=0)
    assert "install" in bare.run("python", "-m", "gputrace.notebook", "--help", status=0).stdout


def test_it_reads_c_lines_under_the_glibc_that_its_name_gives(bare, installed):
    result = bare.run("gputrace", "run", "--", "./client", status=0)
    check_client_trace(bare)
    floor = re.search(r"-py3-none-.*manylinux_2_(\d+)_", installed.wheel.name)[1]
    assert int(floor) <= int(result.stdout.split(".")[1])
    assert installed.glibc == "system" or (floor, result.stdout) == ("17", "2.17\n")


def test_it_demangles_cxx_and_rust_names(work, bare, installed):
    work.run(*installed.compiler, HERE / "mangled.c", "./libcuda.so.1", "-o", "mangled", status=0)
    bare.run("gputrace", "run", "--", "./mangled", status=0)
    findings = bare.json("leaks", status=1)["findings"]
    assert {top(finding)["function"] for finding in findings} == {"app::load()", "app::decode"}


def test_a_bare_preload_and_the_header_can_be_found(bare):
    shim = bare.run("gputrace", "--print-shim", status=0).stdout.rstrip("\n")
    bare.run("python", "-c", "import os, sys; os.execve('client', ['client'], {'LD_PRELOAD': sys.argv[1]})",
             shim, status=0)
    check_client_trace(bare)
    folder = Path(bare.run("gputrace", "--print-include", status=0).stdout.rstrip("\n"))
    assert (folder / "gputrace.h").read_text() == (ROOT / "include/gputrace.h").read_text()


def test_top_draws_where_the_system_describes_no_terminal(bare):
    bare.run("gputrace", "run", "--", "./client", status=0)
    with Terminal(bare, *bare.entry, "gputrace-report", "top", "trace.bin") as terminal:
        terminal.wait_for("cuda:0", "peak 15 MiB", "q quits")
        terminal.type("q")
        assert terminal.finish() == 0


@pytest.mark.skipif(platform.machine() != "x86_64", reason="attach works only on x86-64")
def test_attach_starts(bare):
    above_every_pid = 1 << 23
    result = bare.run("gputrace", "attach", above_every_pid, status=125)
    assert str(above_every_pid) in result.stderr


def test_the_commands_keep_exit_statuses(bare):
    bare.run("gputrace", "run", "--", "python", "-c", "exit(42)", status=42)
    bare.run("gputrace", "run", "--", "no-such-program", status=127)
    bare.report("leaks", trace="no-such-trace", status=2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_reaches_the_program(work, installed, number):
    script = f"""import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [{int(number)}])
print(flush=True)
exit(signal.sigwait([{int(number)}]))"""
    with work.start(installed.venv / "bin/gputrace", "run", "--", installed.venv / "bin/python", "-c", script,
                    preload=False) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == number


def test_the_program_inherits_nothing_from_pythons_start(work, installed):
    """The compiled launcher is the oracle. In the C locale, Python would add LC_CTYPE."""
    script = r"""trap '' HUP
        "$0" run -- grep '^Sig[BI]' /proc/self/status
        "$0" run -- env
        "$0" run -- printf %s "$(printf 'caf\351')" | od -c"""

    def seen_through(launcher):
        only_these = ["env", "-i", "PATH=/usr/bin:/bin", "ODD=a=b\n"]
        result = work.run(*only_these, "sh", "-ec", script, launcher, status=0)
        return [line for line in result.stdout.splitlines() if "gputrace" not in line.lower()]

    assert seen_through(installed.venv / "bin/gputrace") == seen_through(GPUTRACE)


def test_a_missing_program_is_an_error_and_no_finding(work, installed):
    [package] = installed.venv.glob("lib/python*/site-packages/gputrace")
    shutil.copytree(package, work.path / "damaged/gputrace", ignore=shutil.ignore_patterns("bin"))
    for name, status in ("gputrace", 125), ("gputrace-report", 2):
        result = work.run(installed.venv / "bin" / name, "--version", status=status, PYTHONPATH="damaged")
        assert result.stderr.endswith(f"bin/{name} is missing. Install gputrace again.\n")


def test_the_version_is_the_same_everywhere(work, bare, installed):
    version = work.run(GPUTRACE, "--version", status=0).stdout.split()[1]
    assert installed.wheel.name.startswith(f"gputrace-{version}-py3-none-")
    assert bare.run("gputrace-report", "--version", status=0).stdout.split()[1] == version


def test_the_shim_needs_glibc_alone(work, bare):
    shim = bare.run("gputrace", "--print-shim", status=0).stdout.rstrip("\n")
    dynamic = work.run("readelf", "-d", shim, status=0).stdout
    needed = re.findall(r"NEEDED.*\[(.*)\]", dynamic)
    assert needed and all(map(GLIBC_LIBRARIES.fullmatch, needed)) and "PATH" not in dynamic


def test_each_bundled_library_has_its_licence(installed):
    with zipfile.ZipFile(installed.wheel) as wheel:
        names = wheel.namelist()
        [index] = [name for name in names if name.endswith("licenses/bundled/README")]
        folder = index.removesuffix("README")
        rows = re.findall(r"^(\S+): (.*)", wheel.read(index).decode(), re.M)
        owners = {part: package for package, parts in rows for part in parts.split("; ")}
        libraries = [Path(name).name for name in names if re.search(r"/lib(?!gputrace)[^/]*\.so", name)]
        assert len(libraries) > 8
        for library in libraries:
            notices = b"".join(wheel.read(name) for name in names
                               if name.startswith(f"{folder}{owners[library]}/") and "/recipe/" not in name)
            assert re.search(rb"(?i)warrant|version 3 of the\s+GNU General Public", notices), library
        assert {f"{folder}texts/{text}" for text in ("GPL-3", "LGPL-2", "LGPL-2.1", "LGPL-3")} <= set(names)

"""Each way to install gives tools that work away from the checkout."""
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from call_graph import check_call_graph
from go_frames import build_go, recorded_and_expected
from harness import BUILD, GPUTRACE, MIB, REPORT, ROOT, SHIM, Workspace, line_of, missing, need, only, top
from portability import build_client, check_client_trace, make
from test_links import broken_links

OLDEST_GLIBC = (2, 17)
GLIBC_LIBRARIES = re.compile(r"(libc|libdl|libpthread|ld-linux[\w-]*)\.so\.\d")
ARM_ROOT = "/usr/aarch64-linux-gnu"
COMPLETION_LIBRARY = "/usr/share/bash-completion/bash_completion"


def make_from_built(work, *arguments, **options):
    """Other tests are using the binaries, so they must not be rebuilt."""
    return make(work, "-o", "all", f"BUILD={BUILD}", *arguments, **options)


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def build_decoders(work):
    for name, flags in ("decode", []), ("decode_fixed", ["-DFIXED"]):
        work.run("cc", "-g", *flags, ROOT / "samples/decode.c", "-o", name, "-lOpenCL", status=0)


def check_leak_report(text):
    finding = only(json.loads(text), "growing")
    assert (finding["bytes"], top(finding)["line"]) == (600 * MIB, line_of("samples/decode.c", "the fault"))
    assert not any("libgputrace" in frame["module"] for frame in finding["stack"])


def check_main_job(work, prefix):
    """The leaking sample fails the gate at the right line, and its twin passes."""
    build_decoders(work)
    gate = [prefix / "bin/gputrace", "run", "--check", "--format", "json", "-o", "report.json", "--"]
    work.run(*gate, "./decode", status=1, LD_LIBRARY_PATH=None)
    check_leak_report((work.path / "report.json").read_text())
    work.run(*gate, "./decode_fixed", status=0, LD_LIBRARY_PATH=None)
    maps = work.run(prefix / "bin/gputrace", "run", "--", "cat", "/proc/self/maps", status=0).stdout
    assert re.search(re.escape(str(prefix)) + r"/lib/(gputrace/)?libgputrace\.so", maps)
    assert " " + work.run(prefix / "bin/gputrace", "--print-shim", status=0).stdout in maps
    assert work.run(prefix / "bin/gputrace", "--print-include", status=0).stdout == f"{prefix}/include\n"


def check_pkg_config(work, folder, prefix):
    def ask(question):
        return shlex.split(work.run("pkg-config", question, "gputrace", status=0,
                                    PKG_CONFIG_PATH=folder).stdout)

    (work.path / "marks.c").write_text('#include <gputrace.h>\nint main(void) { gputrace_mark("here"); }\n')
    [flag] = ask("--cflags")
    assert Path(flag[2:]).resolve() == prefix / "include"
    work.run("cc", flag, *ask("--libs"), "marks.c", "-o", "marks", status=0)
    assert Path(*ask("--variable=shim")).resolve() == prefix / "lib/libgputrace.so"
    assert ask("--modversion") == work.run(GPUTRACE, "--version").stdout.split()[1:2]


def on_a_scratch_system(work, script):
    """Runs `script` where changes to the system's folders are private, and vanish afterwards."""
    overlays = """mkdir -p layers && mount -t tmpfs none layers
        for name in usr etc var; do
            mkdir layers/$name layers/$name.work
            mount -t overlay -o lowerdir=/$name,upperdir=layers/$name,workdir=layers/$name.work none /$name
        done
    """
    shell = ["unshare", "--mount", "--propagation=private", "sh", "-ec"]
    if work.run(*shell, overlays).returncode:
        pytest.skip("needs the right to mount overlays in a private namespace")
    return work.run(*shell, overlays + script, status=0, LD_LIBRARY_PATH=None, PREFIX=None, DESTDIR=None)


def check_system_install(work, install, remove):
    build_decoders(work)
    on_a_scratch_system(work, f"""{install}
        LD_PRELOAD=libgputrace.so ./decode
        gputrace-report leaks --format json -o report.json trace.bin || test $? = 1
        gputrace run --check -- ./decode_fixed
        man -w gputrace gputrace-report gputrace.h
        test -f "$(pkg-config --variable=shim gputrace)"
        echo '#include <gputrace.h>' | cc -fsyntax-only -x c -
        {remove}
        find layers/usr -name '*gputrace*' ! -type c >left.txt
        ldconfig -p >cache.txt""")
    check_leak_report((work.path / "report.json").read_text())
    assert (work.path / "left.txt").read_text() == ""
    assert "libgputrace" not in (work.path / "cache.txt").read_text()


def test_a_default_install_serves_a_bare_preload(work):
    command = shlex.join(["make", "-s", "-C", str(ROOT), "-o", "all", f"BUILD={BUILD}"])
    check_system_install(work, f"{command} install", f"{command} uninstall")


def test_a_staged_install_keeps_the_stage_out_of_its_files_and_uninstalls_only_its_own(work):
    stage = work.path / "the stage"
    (stage / "opt/gpu/bin").mkdir(parents=True)
    (stage / "opt/gpu/bin/other").touch()
    umask = os.umask(0o077)
    try:
        make_from_built(work, "install", "PREFIX=/opt/gpu", f"DESTDIR={stage}")
    finally:
        os.umask(umask)
    installed = [stage / name for name in files_below(stage) if "gputrace" in name]
    assert {"bin/gputrace", "bin/gputrace-report", "lib/libgputrace.so", "include/gputrace.h",
            "share/man/man1/gputrace.1"} <= {str(path.relative_to(stage / "opt/gpu")) for path in installed}
    assert [path for path in installed if path.stat().st_mode & 0o044 != 0o044] == []
    assert "prefix=/opt/gpu\n" in (stage / "opt/gpu/lib/pkgconfig/gputrace.pc").read_text()
    make_from_built(work, "uninstall", "PREFIX=/opt/gpu", DESTDIR=stage)
    assert files_below(stage) == ["opt/gpu/bin/other"]


def test_an_install_below_home_works_and_says_that_the_loader_will_not_find_it(work):
    prefix = work.path / "Ann's tools"
    result = make_from_built(work, "install", "PREFIX=~/Ann's tools/", HOME=work.path)
    assert f"does not search {prefix}/lib" in result.stdout
    check_main_job(work, prefix)
    check_pkg_config(work, prefix / "lib/pkgconfig", prefix)


def test_the_installed_manual_has_a_first_page_and_no_broken_link(work):
    make_from_built(work, "install", f"PREFIX={work.path}")
    pages = list(work.path.glob("share/doc/gputrace/*.md"))
    assert "README.md" in [page.name for page in pages]
    assert [link for page in pages for link in broken_links(page)] == []


def test_installing_again_leaves_a_mapped_shim_alone(work):
    make_from_built(work, "install", f"PREFIX={work.path}")
    with open(work.path / "lib/libgputrace.so", "rb") as in_use:
        make_from_built(work, "install", f"PREFIX={work.path}")
        assert os.fstat(in_use.fileno()).st_nlink == 0


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="attach works only on x86-64")
def test_an_install_says_when_it_leaves_attach_out(work):
    need("clang")
    assert make_from_built(work, "install", f"PREFIX={work.path}").stderr == ""
    result = make_from_built(work, "install", f"PREFIX={work.path}", "BPF_CC=no-such-compiler")
    assert "`gputrace attach` is left out, for want of: clang." in result.stderr


def test_the_demo_ends_on_its_finding(work):
    """samples/decode.c loses 3 MiB in each of 200 frames, and its mended twin comes first."""
    lines = make_from_built(work, "demo").stdout.splitlines()
    assert [line[:4] for line in lines if line.startswith(("PASS", "FAIL"))] == ["PASS", "FAIL"]
    assert lines[-1] == "FAIL: 600 MiB leaked at 1 site"


@pytest.mark.parametrize("is_verbose", [False, True])
def test_a_file_gets_one_short_line_unless_all_is_asked_for(work, is_verbose):
    target = f"{work.path}/objects/shim/compat/glibc.c.o"
    options = "--no-silent", "--no-print-directory", f"BUILD={work.path}", f"V={is_verbose:d}"
    [line] = make(work, *options, target).stdout.splitlines()
    assert "-std=gnu11" in line if is_verbose else line == "  CC    shim/compat/glibc.c"


def test_a_library_folder_that_the_launcher_would_not_find_is_refused(work):
    result = make_from_built(work, "install", f"PREFIX={work.path}", f"LIBDIR={work.path}/else", status=2)
    assert "LIBDIR must be" in result.stderr
    assert work.files() == []


@pytest.mark.parametrize("goals, is_light", [(["samples", "rig"], True), (["samples", "test-torch"], False)])
def test_the_examples_do_without_the_packages_of_the_tests(work, goals, is_light):
    plan = make(work, "--dry-run", f"BUILD={work.path}/build", f"VENV={work.path}/venv", *goals).stdout
    assert plan.count(f"-m venv --system-site-packages {work.path}/venv") == 1
    assert ("-r tests/requirements.txt" not in plan) == is_light


@pytest.mark.parametrize("named", [[], ["DIST=wheelhouse"]])
def test_older_wheels_are_removed_only_from_the_default_folder(work, named):
    plan = make(work, "--dry-run", f"BUILD={work.path}", "wheel", *named).stdout
    assert re.findall(r"rm -f (.*\.whl)", plan) == ([] if named else [f"{work.path}/dist/gputrace-*.whl"])


def test_a_clone_builds_installs_and_outlives_its_source(work):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    work.run(need("git"), "clone", "-q", ROOT.as_uri(), "a clone", status=0)
    make(work, "install", "CFLAGS=-O0", f"PREFIX={work.path}/tools", folder=work.path / "a clone")
    assert work.run("git", "-C", "a clone", "status", "--porcelain", status=0).stdout == ""
    shutil.rmtree(work.path / "a clone")
    check_main_job(work, work.path / "tools")


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    need("dpkg-shlibdeps")
    work = Workspace(tmp_path_factory.mktemp("dist"))
    make_from_built(work, "dist", f"DIST={work.path}", SOURCE_DATE_EPOCH=1700000000)
    return work.path


@pytest.mark.parametrize("place", ["elsewhere", "with a space"])
def test_the_tarball_works_wherever_it_is_moved(work, dist, place):
    work.run("tar", "-xf", *dist.glob("*.tar.gz"), status=0)
    [unpacked] = work.path.iterdir()
    prefix = unpacked.rename(work.path / place)
    check_main_job(work, prefix)
    check_pkg_config(work, prefix / "lib/pkgconfig", prefix)
    assert "LESSER GENERAL PUBLIC LICENSE" in (prefix / "share/doc/gputrace/LGPL-2.1").read_text()


def test_the_deb_works_unpacked_and_carries_the_notices(work, dist):
    work.run("dpkg-deb", "-x", *dist.glob("*.deb"), ".", status=0)
    check_main_job(work, work.path / "usr")
    notices = (work.path / "usr/share/doc/gputrace/copyright").read_text()
    assert [name for name in ("Zstandard", "xxHash", "D3", "libiberty") if name not in notices] == []


def test_the_deb_depends_on_zlib(work, dist):
    assert "zlib1g " in work.run("dpkg-deb", "-f", *dist.glob("*.deb"), "Depends", status=0).stdout


def test_the_deb_installs_and_is_removed(work, dist):
    [package] = dist.glob("*.deb")
    check_system_install(work, f"dpkg --no-triggers -i {shlex.quote(str(package))}",
                         "dpkg --no-triggers --purge gputrace")


def test_lintian_accepts_the_deb(work, dist):
    work.run(need("lintian"), "--fail-on", "error,warning", *dist.glob("*.deb"), status=0, timeout=600)


def test_the_same_binaries_give_the_same_packages(work, dist):
    make_from_built(work, "dist", f"DIST={work.path}", SOURCE_DATE_EPOCH=1700000000)
    assert len(work.files()) == 2
    for name in work.files():
        work.run("cmp", name, dist / name, status=0)


def check_needs_only_old_glibc(work, shim):
    libraries = re.findall(r"NEEDED.*\[(.*)\]", work.run("readelf", "-d", shim, status=0).stdout)
    assert libraries and [name for name in libraries if not GLIBC_LIBRARIES.fullmatch(name)] == []
    symbols = re.findall(r" UND (\w+)@(\S+)", work.run("readelf", "-W", "--dyn-syms", shim, status=0).stdout)
    too_new = [(name, version) for name, version in symbols
               if tuple(map(int, re.findall(r"\d+", version) or [99])) > OLDEST_GLIBC]
    assert symbols and too_new == [], "shim/compat/ stands in for newer functions"


def test_the_shim_needs_only_the_oldest_glibc_that_the_docs_state(work):
    assert "glibc %d.%d or newer" % OLDEST_GLIBC in (ROOT / "doc/install.md").read_text()
    check_needs_only_old_glibc(work, SHIM)


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    """The shim, the simulated driver and its client, built for aarch64."""
    work = Workspace(tmp_path_factory.mktemp("arm"))
    need("qemu-aarch64")
    common = [f"CC={need('aarch64-linux-gnu-gcc')}", "ZSTD=0", "WERROR=1", f"BUILD={work.path}"]
    make(work, *common, "CFLAGS=-O2", work.path / "libgputrace.so", work.path / "gputrace")
    make(work, *common, "CFLAGS=-O0", "-o", ".venv/installed", work.path / "sim/bin/driver_families")
    return work.path


def trace_on_arm(work, arm, libraries, *command, beside="", **variables):
    return work.run("qemu-aarch64", "-L", ARM_ROOT, "-E", f"LD_PRELOAD={arm}/libgputrace.so {beside}",
                    "-E", f"LD_LIBRARY_PATH={libraries}", *command, status=0, **variables)


def test_the_aarch64_shim_needs_only_the_oldest_glibc(work, arm):
    check_needs_only_old_glibc(work, arm / "libgputrace.so")


def test_the_aarch64_shim_finds_the_line_by_every_route(work, arm):
    build_client(work, "aarch64-linux-gnu-gcc")
    trace_on_arm(work, arm, work.path, "./client")
    check_client_trace(work)


@pytest.mark.parametrize("route", ["linked", "dlsym", "procaddress"])
def test_the_aarch64_shim_agrees_with_the_ledger(work, arm, route):
    trace_on_arm(work, arm, arm / "sim", arm / "sim/bin/driver_families", "all", "leak", route,
                 SIM_CUDA_LEDGER="ledger.json")
    ledger, totals = json.loads((work.path / "ledger.json").read_text()), work.totals()
    assert ledger["allocations"]
    for key in "allocations", "allocated_bytes", "failures":
        assert totals[key] == ledger[key], key


def build_for_arm(work, *names, flags=""):
    """Returns the paths of these programs from tests/programs/, built for aarch64 in the workspace."""
    paths = [work.path / "programs" / name for name in names]
    compiler = f"CC=aarch64-linux-gnu-gcc {flags}"
    make(work, compiler, "WERROR=1", f"BUILD={work.path}", "-o", ".venv/installed", *paths)
    return paths


@pytest.mark.parametrize(
    "flags, more",
    [("", []), ("", ["fibers"]), ("-fomit-frame-pointer", []), ("-mbranch-protection=standard", [])],
)
def test_aarch64_stacks_equal_a_full_unwind(work, arm, flags, more):
    [program] = build_for_arm(work, "call_graph", flags=flags)
    # The faster of the emulator's two ways to sign return addresses.
    result = trace_on_arm(work, arm, work.path, "-cpu", "max,pauth-impdef=on", program, 1, 400, *more)
    check_call_graph(work, "call_graph", result.stdout, 400)


@pytest.mark.parametrize("flags", ["", "-mbranch-protection=standard"])
def test_aarch64_stacks_are_remembered_whatever_is_in_the_frame_register(work, arm, flags):
    program, counter = build_for_arm(work, "busy_frame_register", "libslow_paths.so", flags=flags)
    rounds, depths = 20, range(12, 0, -1)
    slow_paths = []
    for count in 1, rounds:
        command = "-cpu", "max,pauth-impdef=on", program, count
        result = trace_on_arm(work, arm, work.path, *command, beside=counter, GPUTRACE_QUIET=1)
        slow_paths.append(int(result.stderr))
    assert slow_paths[1] == slow_paths[0] > 2 * len(depths), "only the first round's stacks are walked"
    stacks = [[frame["function"] for frame in event["stack"]] for event in work.events() if event["stack"]]
    expected = [["descend"] * depth + ["main"] for depth in depths for _ in ("block", "import")] * rounds
    assert [stack[:stack.index("main") + 1] for stack in stacks] == expected


@pytest.mark.parametrize(
    "scenario, count", [("constructor_joins_a_thread", 2), ("callback_joins_a_thread", 1)]
)
def test_the_aarch64_shim_needs_no_lock_of_the_loaders(work, arm, scenario, count):
    names = "loader_locks", "libcounter_driver.so", "libplugin_first.so", "libwaiting_plugin.so"
    program, *libraries = build_for_arm(work, *names)
    trace_on_arm(work, arm, work.path, program, scenario, *libraries)
    assert work.totals()["allocations"] == count


def test_aarch64_go_frames_are_true_and_whole_or_said_not_to_be(work, arm):
    """Debian 12's Go leaves the frame pointers behind when it moves a stack."""
    [driver] = build_for_arm(work, "libcounter_driver.so")
    build_go(work, driver, GOARCH="arm64", CC="aarch64-linux-gnu-gcc")
    recorded, expected = recorded_and_expected(work, trace_on_arm(work, arm, work.path, "./app").stdout)
    assert recorded == [whole[:len(row)] for row, whole in zip(recorded, expected)]
    # The first call of each of the 500 goroutines is whole, unless the collector has just moved its stack.
    assert sum(row == whole for row, whole in zip(recorded, expected)) > 250
    assert recorded == expected or "cannot follow all of Go's frames" in work.report("leaks").stdout


def help_of(*command):
    return subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout


def commands_of(program):
    pattern = r"^  ([a-z]+)  +[A-Z]" if program == REPORT else r"^(?:Usage:| +) gputrace ([a-z]+) \["
    commands = re.findall(pattern, help_of(program), re.M)
    assert "run" in commands or "summary" in commands
    return commands


def options_of(*command):
    options = re.findall(r"(?:^  |(?<=^  -\w), )(--?[a-z][a-z-]*)", help_of(*command), re.M)
    assert options
    return options


def formats_of(command):
    return re.search(r"^Formats: (.*)", help_of(REPORT, command), re.M)[1].split("|")


def finding_kinds():
    table = (ROOT / "analyzer/detect/finding.h").read_text()
    rows = re.findall(r'X\(\w+, +"([\w-]+)", +\w+, +(true|false),', table)
    assert rows
    return {name: fails == "true" for name, fails in rows}


def manual(work, name):
    result = work.run(need("man"), "--warnings", "-l", ROOT / "doc/man" / name, status=0, LC_ALL="C",
                      MANWIDTH=1000)
    assert result.stderr == ""
    return result.stdout


@pytest.mark.parametrize("program", [GPUTRACE, REPORT], ids=lambda program: program.name)
def test_the_man_page_has_every_command_and_option(work, program):
    page = manual(work, program.name + ".1")
    words = set(re.findall(r"[\w-]+", page))
    for command in commands_of(program):
        assert re.search(rf"^ +{command}( |$)", page[page.index("COMMANDS"):], re.M), command
        assert set(options_of(program, command)) - words == set()
        assert program == GPUTRACE or set(formats_of(command)) - words == set()


def test_the_man_pages_have_every_variable_and_kind(work):
    variables = set(re.findall(r'\{"(GPUTRACE_\w+)"', (ROOT / "shim/record/settings.c").read_text()))
    for source in (ROOT / "shim/attach").glob("*.c"):
        variables |= set(re.findall(r'\("(GPUTRACE_\w+)"\)', source.read_text()))
    assert variables and variables == set(re.findall(r"GPUTRACE_\w+", manual(work, "gputrace.1")))
    source = (ROOT / "doc/man/gputrace-report.1").read_text().replace("\\-", "-")
    section = source.split(".SH KINDS")[1].split(".SH")[0]
    listed = [kind for line in section.splitlines() if ", " in line for kind in line.split(", ")]
    assert set(listed) == {rf"\fB{name}\fR" if fails else name for name, fails in finding_kinds().items()}


def complete(work, line):
    """What bash offers for the last word of `line`."""
    if not Path(COMPLETION_LIBRARY).exists():
        missing("bash-completion")
    script = f"""source {COMPLETION_LIBRARY}; source "$0"
        COMP_LINE=$1 COMP_POINT=${{#1}}; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        [[ $(complete -p "$1") =~ -F\\ ([^ ]+) ]] && "${{BASH_REMATCH[1]}}" "$1"
        printf '%s\\n' "${{COMPREPLY[@]}}" """
    result = work.run("bash", "-c", script, ROOT / "packaging/completion.bash", line, *line.split(" "),
                      status=0, PATH=f"{BUILD}:{os.environ['PATH']}")
    return set(result.stdout.split())


@pytest.mark.parametrize("program", [GPUTRACE, REPORT], ids=lambda program: program.name)
def test_completion_offers_every_command_and_option(work, program):
    paths = re.findall(r"--print-\w+", help_of(program))
    assert complete(work, f"{program.name} ") == {*commands_of(program), *paths, "--help", "--version"}
    for command in commands_of(program):
        assert complete(work, f"{program.name} {command} -") == {*options_of(program, command), "--help"}


def test_completion_offers_values(work):
    (work.path / "known.baseline").touch()
    (work.path / "kept").mkdir()
    assert complete(work, "gputrace-report check --format ") == set(formats_of("check"))
    assert complete(work, "gputrace-report check --fail-on ") == set(finding_kinds())
    assert complete(work, "gputrace-report check --fail-on fatal,gr") == {"fatal,growing"}
    assert complete(work, "gputrace-report check --fail-on +held,-unf") == {"+held,-unfreed"}
    assert complete(work, "gputrace run --check --fail-on -unf") == {"-unfreed"}
    assert complete(work, "gputrace-report check --library ") == set()
    assert complete(work, "gputrace-report check --baseline kn") == {"known.baseline"}
    assert complete(work, "gputrace-report check --allow-empty kn") == {"known.baseline"}
    assert complete(work, "gputrace-report check --sysroot k") == {"kept"}
    assert complete(work, "gputrace-report check --tolerance ") == set()
    assert complete(work, "gputrace run --check --basel") == {"--baseline"}
    assert complete(work, "gputrace run --out") == {"--output"}
    assert complete(work, "gputrace run --check -- gputrace-rep") == {"gputrace-report"}

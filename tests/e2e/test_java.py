"""Java frames, on every installed JDK. The programs note their own stack traces, which are the oracle."""
import re
import sys

import pytest
from harness import KIB, ROOT, SIM, kinds, line_of, missing, only, top

sys.path.insert(0, str(ROOT / "tests/languages"))
import runtimes  # noqa: E402
from sites import by_block_size, frames, noted_stacks  # noqa: E402

DRIVER = SIM / "libcuda.so.1"
SAMPLE = ROOT / "samples/java"
# Stack traces hide the first kind of frame, and the shim the second.
ONE_SIDED = re.compile(r"java\.lang\.Thread\.runWith|jdk\.internal\.reflect\.")

on_every_jdk = pytest.mark.parametrize("jdk", runtimes.jdks(), ids=lambda jdk: jdk.name)


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    if not runtimes.JNA.exists():
        missing(runtimes.JNA)
    return runtimes.build_java(tmp_path_factory.mktemp("classes"), DRIVER, SAMPLE.glob("*.java"))


def comparable(stack):
    return [frame for frame in stack if not ONE_SIDED.match(frame[0])]


def callers(finding):
    """The Java frames beyond the native method, which is not the user's own."""
    assert top(finding)["line"]
    return comparable(frames(finding, "java")[1:])


def test_two_jdks_are_installed():
    if len(runtimes.jdks()) < 2 or runtimes.jdks()[-1].release < 22:
        missing("a second JDK, of release 22 or later,")


@on_every_jdk
def test_declarations_agree_with_the_headers(work, jdk):
    work.run(runtimes.compile_c(work.path / "check", *jdk.include_flags, runtimes.HERE / "java_layout.c"),
             status=0)


@on_every_jdk
def test_stacks_equal_stack_traces(work, jdk, classes):
    result = work.trace(*jdk.command(classes, "-Xcheck:jni", "fixture.Shapes"))
    assert "warning" not in (result.stdout + result.stderr).lower()
    noted = {size: comparable(stack) for size, stack in noted_stacks(result.stdout).items()}
    sites = by_block_size(work.json("leaks")["findings"])
    assert sorted(sites) == list(range(1, 12))
    assert frames(sites.pop(10), "java") == []
    # The depth also counts the native method and its C function.
    assert callers(sites.pop(9)) == noted.pop(9)[:128 - 2]
    assert {size: callers(site) for size, site in sites.items()} == noted
    assert sites[6]["count"] == 200
    assert [frame["function"] for frame in sites[1]["stack"][-3:]] == [
        "Java_fixture_Device_allocate", "fixture.Device.allocate", "fixture.Shapes.main"]
    assert [thread["name"] for thread in sites[1]["threads"] + sites[11]["threads"]] == [
        "main", "a name longer than the kernel's"]


@on_every_jdk
def test_the_sample_leaks_at_one_site_before_and_after_compilation(work, jdk, classes):
    steps = 1500
    result = work.trace(*jdk.command(classes, "-Xbatch", "-XX:+PrintCompilation", "LeakyTraining", steps))
    assert "LeakyTraining::step" in result.stdout and "OpenCL::clCreateBuffer" in result.stdout
    document = work.json("leaks", status=1)
    site = only(document, "growing")
    assert kinds(document) == ["growing"]
    assert (site["count"], site["bytes"]) == (steps, steps * 16 * KIB)
    assert callers(site)[0] == ["LeakyTraining.step", "LeakyTraining.java",
                                line_of(SAMPLE / "LeakyTraining.java", "gradients =")]
    assert [thread["name"] for thread in site["threads"]] == ["training-worker-0"]


@on_every_jdk
def test_the_fixed_sample_is_clean(work, jdk, classes):
    work.trace(*jdk.command(classes, "FixedTraining", 200))
    assert kinds(work.json("leaks", status=0)) == []
    assert work.totals()["allocations"] == 2 * 200


@on_every_jdk
@pytest.mark.parametrize("ending, status", [("exit", 7), ("return", 0)])
def test_fork_and_shutdown_with_threads_allocating(work, jdk, classes, ending, status):
    result = work.trace(*jdk.command(classes, "fixture.Lifecycle", ending), status=status, timeout=30)
    assert result.stderr == "allocated at exit\n"
    findings = work.json("leaks")["findings"]
    in_children = [finding for finding in findings if finding["bytes"] == 1000 * finding["count"]]
    assert sum(finding["count"] for finding in in_children) == 2
    assert not any(frames(finding, "java") for finding in in_children)
    sites = by_block_size([finding for finding in findings if finding not in in_children])
    assert callers(sites[2000]) == noted_stacks(result.stdout)[2000]
    assert frames(sites[3000], "java") == []


@on_every_jdk
@pytest.mark.parametrize("way", ["cleaner", "finalizer"])
def test_late_frees_are_a_sawtooth(work, jdk, classes, way):
    work.trace(*jdk.command(classes, "fixture.LateFrees", way))
    site = only(work.json("thrash"), "sawtooth")
    assert callers(site)[0] == ["fixture.LateFrees.step", "LateFrees.java",
                                line_of(runtimes.HERE / "java/LateFrees.java", "Device.allocate")]
    assert re.search("finalizer|cleaner", work.report("thrash").stdout.replace(f"LateFrees {way}", ""), re.I)


@on_every_jdk
def test_prompt_frees_are_no_sawtooth(work, jdk, classes):
    work.trace(*jdk.command(classes, "fixture.LateFrees", "promptly"))
    assert "sawtooth" not in kinds(work.json("thrash"))
    assert work.totals()["frees"] == 8 * 40


@pytest.mark.parametrize("jdk", [jdk for jdk in runtimes.jdks() if jdk.release >= 22], ids=lambda j: j.name)
def test_downcalls_and_virtual_threads(work, jdk, classes):
    runtimes.compile_java(jdk, classes, runtimes.HERE.glob("java22/*.java"))
    noted = noted_stacks(work.trace(*jdk.command(classes, "fixture.Downcalls")).stdout)
    findings = work.json("leaks")["findings"]
    critical = [finding for finding in findings if finding["bytes"] == 2 * finding["count"]]
    assert critical and not any(frames(finding, "java") for finding in critical)
    sites = by_block_size([finding for finding in findings if finding not in critical])
    assert frames(sites[1], "java") == noted[1]
    assert callers(sites[3])[:len(noted[3])] == noted[3]


def test_an_unknown_vm_is_left_alone(work):
    program = runtimes.compile_c(work.path / "vm", "-rdynamic", "-DJAVA", runtimes.HERE / "unknown_runtime.c",
                                 DRIVER)
    [line] = work.trace(program).stderr.splitlines()
    assert "Java VM, so its stacks are native only" in line
    assert sorted(by_block_size(work.json("leaks")["findings"])) == [1, 2]

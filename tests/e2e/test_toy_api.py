"""An API that is added by one folder and one table row, and judged by the analyzer as it was built before."""

import re
import shutil
import sys

import pytest

from harness import BUILD, MIB, ROOT, Workspace, line_of, missing, only, top

sys.path.insert(0, str(ROOT / "tests/attach"))
from services import refusal  # noqa: E402

TOY = ROOT / "tests/toy_api"
OUT_OF_MEMORY = 0x70030000


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A copy of the sources with the toy API in it. The objects come along, so that little is compiled."""
    copy = Workspace(tmp_path_factory.mktemp("tree"))
    for part in "analyzer", "include", "packaging", "python", "samples", "shim", "tests":
        shutil.copytree(ROOT / part, copy.path / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy2(ROOT / "Makefile", copy.path)
    shutil.copytree(BUILD / "objects/shim", copy.path / "build/objects/shim")
    # The list of what an object depends on names the folder that it was built in.
    for listing in (copy.path / "build").rglob("*.d"):
        listing.write_text(re.sub(r"^\S*objects/shim/", "build/objects/shim/", listing.read_text()))

    shutil.copytree(TOY / "toy", copy.path / "shim/apis/toy")
    with open(copy.path / "shim/apis/table.def", "a") as table:
        table.write("API(toy)\n")

    attach = ["build/gputrace-attach"] if (BUILD / "gputrace-attach").exists() else []
    copy.run("make", "BUILD=build", "WERROR=1", "build/libgputrace.so", *attach, status=0, timeout=600)
    (copy.path / "toy.map").write_text("TOY_1 { global: toy*; };")
    library = ["-shared", "-fPIC", "-Wl,--version-script=toy.map", "-o", "libtoy.so"]
    copy.run("cc", TOY / "driver.c", *library, status=0)
    program = ["-D_GNU_SOURCE", "-g", "-Itests/programs", "-L.", "-ltoy", "-Wl,-rpath,$ORIGIN"]
    copy.run("cc", TOY / "client.c", *program, "-o", "client", status=0)
    return copy.path


def trace(work, tree, *arguments, **options):
    return work.trace(tree / "client", *arguments, LD_PRELOAD=tree / "build/libgputrace.so", **options)


def assert_the_forgotten_block(finding):
    line = line_of("tests/toy_api/client.c", "the forgotten block")
    assert (finding["call"], finding["bytes"], top(finding)["line"]) == ("toyTake", 3 * MIB, line)


def test_a_leak_and_its_fixed_twin(work, tree):
    trace(work, tree, "forget")
    finding = only(work.json("check", status=1), "unfreed")
    assert_the_forgotten_block(finding)
    assert "toyGiveBack" in " ".join(finding["advice"])
    (device,) = work.json("summary")["devices"]
    assert (device["name"], device["capacity"], device["peak_bytes"]) == ("A toy", 64 * MIB, 4 * MIB)
    assert device["id"].startswith("toy:")
    trace(work, tree, "forget", "fixed")
    document = work.json("check", status=0)
    assert (document["findings"], document["warnings"], work.totals()["frees"]) == ([], [], 2)


@pytest.mark.parametrize("variables, fitting", [({}, 6), ({"GPUTRACE_DEVICE_MEMORY": "35M"}, 3)])
def test_running_out_of_memory(work, tree, variables, fitting):
    assert trace(work, tree, "fill", status=1, **variables).stdout == f"ready\n{fitting} {OUT_OF_MEMORY:x}\n"
    assert [event["result"] for event in work.events()] == [0] * fitting + [OUT_OF_MEMORY]
    assert only(work.json("oom", status=1), "fatal")["call"] == "toyTake"


def test_attach_follows_it_too(work, tree):
    if not (tree / "build/gputrace-attach").exists():
        missing("gputrace-attach")
    with work.start(tree / "client", "forget", preload=False) as client:
        assert client.stdout.readline() == "ready\n"
        with work.start(tree / "build/gputrace-attach", client.pid, preload=False) as tracer:
            line = tracer.stderr.readline()
            client.communicate("go", timeout=60)
            tracer.communicate(timeout=60)
    if refusal(line):
        pytest.skip(f"BPF is refused here: {line.strip()}")
    (finding,) = work.json("leaks")["findings"]
    assert_the_forgotten_block(finding)


@pytest.mark.parametrize("folder", ["attach", "calls", "inject", "link"])
def test_the_shared_folders_name_no_api(folder):
    api_word = re.compile(r"(?i:cuda|opencl)|\bc[ul][A-Z]\w+")
    sources = list((ROOT / "shim" / folder).iterdir())
    assert sources and [source.name for source in sources if api_word.search(source.read_text())] == []


@pytest.mark.parametrize("folder", ["model", "detect"])
def test_the_model_and_the_detectors_name_no_api_and_no_input_format(folder):
    """Comments and the examples for --help may."""
    name = re.compile(r"(?i:cuda|opencl|vulkan|arrayfire|torch|format_?1)|\bc[ul][A-Z]\w+|read/source\.h")
    code = {source.name: re.sub(r"(?s:/\*.*?\*/)|\.examples = .*", "", source.read_text())
            for source in (ROOT / "analyzer" / folder).iterdir()}
    assert code and [source for source, text in code.items() if name.search(text)] == []


def kind_rows(source, pattern):
    """Each kind's name, with its traits."""
    text = " ".join((ROOT / source).read_text().split())
    return {name: set(re.findall(r"TRAIT_\w+", rest)) for name, rest in re.findall(pattern, text)}


@pytest.mark.parametrize("api", ["cuda", "opencl"])
def test_the_released_kinds_keep_their_names_and_traits(api):
    released = kind_rows("analyzer/read/format1.c", rf'{{"{api.upper()}_(\w+)", ([^}}]*)}}')
    today = kind_rows(f"shim/apis/{api}/api.c", r"\bKIND\(([A-Z_]+), ([^)]*)\)")
    assert len(released) >= 8 and {name: today.get(name) for name in released} == released

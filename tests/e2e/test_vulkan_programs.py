"""Real Vulkan programs, against gfxreconstruct's capture of the same run."""
import json
import re

import pytest
from harness import GPUTRACE, MIB, PYTHON, ROOT, line_of, missing, need, only, top
from lavapipe import settings

PACKAGES = ROOT / ".venv/vulkan/site-packages"
FILTERS = "format=rgba,hwupload,hflip_vulkan,hwdownload,format=rgba"
PROGRAMS = {
    "vkcube": ["vkcube", "--c", "20"],
    "ffmpeg": ["ffmpeg", "-v", "error", "-init_hw_device", "vulkan=v", "-filter_hw_device", "v",
               "-f", "lavfi", "-i", "testsrc=s=320x240:r=10:d=1", "-vf", FILTERS, "-f", "framemd5", "-"],
    "wgpu": [PYTHON, ROOT / "tests/vulkan/with_wgpu.py"],
    "ncnn": [PYTHON, ROOT / "tests/vulkan/with_ncnn.py"],
}


def run(work, name, *prefix, arguments=(), **variables):
    if not PACKAGES.exists():
        missing("wgpu or ncnn")
    program, *rest = PROGRAMS[name]
    display = [need("xvfb-run"), "-a"] if name == "vkcube" else []
    return work.run(*display, *prefix, need(program), *rest, *arguments, status=0,
                    **settings(work, PYTHONPATH=PACKAGES, **variables)).stdout


def captured(work):
    """The figures of the capture. An import owns no memory, and is counted apart."""
    work.run(need("gfxrecon-convert"), "capture.gfxr", "--output", "capture.jsonl", status=0)
    figures = dict(allocations=0, allocated_bytes=0, peak_bytes=0, imports=0, binds=0)
    live = {}
    for line in (work.path / "capture.jsonl").read_text(errors="replace").splitlines():
        call = json.loads(line)["vkFunc"] if re.search('"vk(Alloc|Free|Bind)', line) else {}
        name, arguments = call.get("name", ""), call.get("args")
        if name == "vkFreeMemory":
            live.pop(arguments["memory"], None)
        elif call.get("return") != "VK_SUCCESS":
            continue
        elif name.startswith("vkBind"):
            figures["binds"] += arguments.get("bindInfoCount", 1)
        elif name == "vkAllocateMemory" and "IMPORT_MEMORY" in line:
            figures["imports"] += 1
        elif name == "vkAllocateMemory":
            live[arguments["pMemory"]] = size = arguments["pAllocateInfo"]["allocationSize"]
            figures["allocations"] += 1
            figures["allocated_bytes"] += size
            figures["peak_bytes"] = max(figures["peak_bytes"], sum(live.values()))
    return figures


def traced(work):
    summary = work.json("summary")
    return {key: summary["totals"][key] for key in ("allocations", "allocated_bytes", "peak_bytes")} | {
        "imports": sum(event["event"] == "view" for event in work.events()),
        "binds": summary["pools"][0]["allocations"]}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_figures_are_gfxreconstructs(work, name):
    # With a driver named, ncnn would go past the loader, and so past the capture.
    choice = {"VK_ICD_FILENAMES": None} if name == "ncnn" else {}
    run(work, name, GPUTRACE, "run", "--", VK_INSTANCE_LAYERS="VK_LAYER_LUNARG_gfxreconstruct",
        GFXRECON_CAPTURE_FILE="capture.gfxr", GFXRECON_CAPTURE_FILE_TIMESTAMP="false",
        GFXRECON_MEMORY_TRACKING_MODE="assisted", **choice)
    expected = captured(work)
    assert expected["allocations"] and expected["binds"]
    assert traced(work) == expected


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_output_is_unchanged_and_the_check_passes(work, name):
    assert run(work, name, GPUTRACE, "run", "--") == run(work, name)
    assert work.json("check", status=0)["warnings"] == []


def test_a_leak_inside_wgpus_block_is_found_at_the_scripts_line(work):
    run(work, "wgpu", GPUTRACE, "run", "--", arguments=["leak"])
    finding = only(work.json("check", status=1), "growing")
    assert (finding["count"], finding["bytes"], finding["pool"]) == (40, 40 * MIB, "Vulkan")
    assert top(finding)["line"] == line_of("tests/vulkan/with_wgpu.py", "the fault")
    assert "destroy()" in str(finding["advice"])

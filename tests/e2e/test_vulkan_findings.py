"""What the detectors say of Vulkan programs. Each fault has a twin that is mended."""
import random

import pytest
from harness import KIB, MIB, PYTHON, ROOT, SAMPLES, kinds, line_of, only, top
from lavapipe import is_on_line, on_card, settings, trace_case

ROUNDS = 40
OBJECTS = {"buffer": "Buffer", "image": "Image", "buffer_view": "BufferView", "image_view": "ImageView",
           "sampler": "Sampler", "descriptor_pool": "DescriptorPool", "command_pool": "CommandPool",
           "query_pool": "QueryPool", "fence": "Fence", "semaphore": "Semaphore", "event": "Event",
           "pipeline": "Pipeline"}


def failing(work):
    return [finding for finding in work.json("check", status=1)["findings"] if finding["fails"]]


def expect_mended(work, case, **options):
    trace_case(work, case, "fixed", **options)
    assert kinds(work.json("check", status=0)) == []


@pytest.mark.parametrize("case, kind, count, size, words", [
    ("blocks", "growing", ROUNDS, ROUNDS * MIB, "vkFreeMemory"),
    ("blocks_and_buffers", "growing", ROUNDS, ROUNDS * MIB, 'named "particles",'),
    ("emptied_blocks", "growing", ROUNDS, ROUNDS * MIB, "vkFreeMemory"),
    ("inside", "growing", ROUNDS, ROUNDS * MIB, '"Vulkan", named "tile 0", "tile 1", "tile 2" and more'),
    # The last buffer had its memory until the clean-up, and is not among them.
    ("outliving", "objects", ROUNDS - 1, 0, "vkDestroyBuffer"),
    ("left_at_the_end", "reclaimed", 1, 4 * MIB, 'named "font atlas"'),
])
def test_a_leak_is_one_finding_on_its_line(work, case, kind, count, size, words):
    trace_case(work, case)
    (finding,) = failing(work)
    assert (finding["kind"], finding["count"], finding["bytes"]) == (kind, count, size)
    assert is_on_line(finding, case) and finding["devices"] == ["vulkan:0"]
    assert words in work.report("check").stdout
    expect_mended(work, case)


@pytest.mark.parametrize("case, kind, count",
                         [("service", "objects", 1000), ("never_frees", "growing", ROUNDS)])
def test_submissions_tell_work_from_loading(work, case, kind, count):
    trace_case(work, case, status=-9)
    (finding,) = failing(work)
    assert (finding["kind"], finding["count"]) == (kind, count) and is_on_line(finding, case)
    trace_case(work, case, "fixed", status=-9)
    assert kinds(work.json("check"), failing=True) == []


def test_a_submission_that_runs_out_of_memory(work):
    trace_case(work, "fails_late", status=1, **on_card(work))
    finding = only(work.json("oom", status=1), "fatal")
    assert (finding["call"], finding["devices"]) == ("vkQueueSubmit", ["vulkan:0"])
    assert is_on_line(finding, "fails_late")
    trace_case(work, "fails_late", "fixed", status=1, **on_card(work))
    assert kinds(work.json("oom")) == ["recovered"]


def test_objects_that_pile_up(work):
    trace_case(work, "objects")
    findings = {finding["call"]: finding for finding in failing(work)}
    assert len(findings) == len(OBJECTS)
    for marker, name in OBJECTS.items():
        finding = findings["vkCreateComputePipelines" if marker == "pipeline" else f"vkCreate{name}"]
        assert (finding["kind"], finding["count"]) == ("objects", ROUNDS)
        assert is_on_line(finding, marker) and f"vkDestroy{name} " in str(finding["advice"])
    expect_mended(work, "objects")


@pytest.mark.parametrize("library, status", [("zink_dri.so", 0), ("libengine.so", 1)])
def test_what_an_opengl_driver_leaves_on_its_own_thread_is_told_but_does_not_fail(work, library, status):
    worker = '#include "cases.c"\nvoid *worker(void *name) { main(2, (char *[]){"", name}); return 0; }'
    path = work.compile(library, worker, "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{ROOT}/tests/vulkan")
    program = work.compile("game", """
        #include <pthread.h>
        void *worker(void *);
        int main(void) { pthread_t id; pthread_create(&id, 0, worker, "objects"); pthread_join(id, 0); }""",
                           path)
    work.trace(program, **settings(work))
    assert kinds(work.json("check", status=status)) == ["objects"] * len(OBJECTS)


def test_devices_that_pile_up(work):
    trace_case(work, "reopened")
    (finding,) = failing(work)
    assert (finding["kind"], finding["call"]) == ("objects", "vkCreateDevice")
    expect_mended(work, "reopened")
    assert [device["id"] for device in work.json("summary")["devices"]] == ["vulkan:0"]


@pytest.mark.parametrize("case, words", [("freed_twice", '"shadow map"'), ("destroyed_twice", "1 free")])
def test_a_second_free(work, case, words):
    trace_case(work, case, **on_card(work))
    (finding,) = failing(work)
    assert finding["kind"] == "double-free" and is_on_line(finding, case) and words in finding["message"]
    expect_mended(work, case, **on_card(work))


def test_the_free_of_a_wild_handle_that_kills_the_program(work):
    trace_case(work, "never_allocated", status=-11)
    assert is_on_line(only(work.json("misuse", status=1), "unknown-free"), "never_allocated")


def test_a_refusal_is_named(work):
    trace_case(work, "too_many", status=1, **on_card(work))
    finding = only(work.json("misuse"), "refused")
    assert is_on_line(finding, "too_many") and "VK_ERROR_TOO_MANY_OBJECTS" in finding["message"]
    expect_mended(work, "too_many", **on_card(work))


def test_small_buffers_that_pin_their_blocks_are_fragmentation(work):
    trace_case(work, "fragments", GPUTRACE_DEVICE_MEMORY="70M", status=1)
    report = work.json("oom", status=1)
    finding = only(report, "fragmented")
    assert only(report, "fatal")["blame"] == "fragmentation" and is_on_line(finding, "fragments")
    assert (finding["bytes"], finding["largest_gap_bytes"]) == (64 * MIB - 8 * 64 * KIB, 7 * MIB)
    trace_case(work, "fragments", "fixed", GPUTRACE_DEVICE_MEMORY="70M", status=1)
    assert "fragmented" not in kinds(work.json("oom"))


def test_a_leak_is_still_blamed_after_its_allocator_has_fallen_back_on_small_blocks(work):
    trace_case(work, "falls_back", GPUTRACE_DEVICE_MEMORY="80M", status=1)
    check = work.json("check", status=1)
    assert only(check, "fatal")["blame"] == "leak"
    assert is_on_line(check["findings"][0], "falls_back") and check["findings"][0]["bytes"] == 64 * MIB


@pytest.mark.parametrize("seed", range(3))
def test_aliased_bytes_count_once(work, seed):
    """The oracle is the set of the pages that are covered."""
    choose, live, lines, covered = random.Random(seed), {}, [], []
    for number in range(600):
        if live and choose.random() < len(live) / 16:
            lines.append(f"- {(gone := choose.choice(list(live)))}")
            del live[gone]
        else:
            start = choose.randrange(200)
            live[number] = range(start, start + choose.choice([1, 3, 10, 56]))
            lines.append(f"+ {number} {start * 4 * KIB} {len(live[number]) * 4 * KIB}")
        lines.append(f"after-{number}")
        covered.append(len(set().union(*live.values())) * 4 * KIB)
    trace_case(work, "scripted", ARENA=MIB, input="\n".join(lines) + "\n")
    for number in range(0, 600, 50):
        (pool,) = work.json("summary", "--at", f"after-{number}")["pools"]
        assert (pool["used_bytes"], pool["peak_used_bytes"]) == (covered[number], max(covered[:number + 1]))
    (device,) = work.json("peak")["devices"]
    assert sum(site["bytes"] for site in work.json("summary")["devices"][0]["at_peak"]["sites"]) == MIB
    assert device["id"] == "vulkan:0"


@pytest.mark.parametrize("command", [["html"], ["export", "--format", "torch"],
                                     ["export", "--format", "perfetto"], ["export", "--format", "pprof"]])
def test_pictures_and_packing_keep_the_binds(work, command):
    trace_case(work, "inside")
    work.report("pack", "-o", "packed", status=0)
    assert work.json("summary", trace="packed")["pools"] == work.json("summary")["pools"]
    work.report(*command, "-o", "picture", trace="packed")
    assert (work.path / "picture").stat().st_size > 100


@pytest.mark.parametrize("scenario, size", [("blocks", 120 * MIB), ("buffers", 60 * MIB)])
def test_leaks_from_python(work, scenario, size):
    script = "tests/gpu/scripts/with_vulkan.py"
    work.trace(PYTHON, ROOT / script, f"kept-{scenario}", **settings(work))
    (finding,) = failing(work)
    assert (finding["kind"], finding["bytes"]) == ("growing", size)
    assert top(finding)["line"] == line_of(script, f"planted: kept-{scenario}")
    work.trace(PYTHON, ROOT / script, scenario, **settings(work))
    work.report("check", status=0)


def test_the_sample(work):
    work.trace(SAMPLES / "tiles", **settings(work))
    (finding,) = failing(work)
    assert (finding["kind"], finding["pool"], finding["bytes"]) == ("growing", "Vulkan", 100 * MIB)
    assert top(finding)["line"] == line_of("samples/tiles.c", "the fault")
    work.trace(SAMPLES / "tiles_fixed", **settings(work))
    assert kinds(work.json("check", status=0)) == []

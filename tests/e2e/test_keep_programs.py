"""Real programs on real drivers: folding their traces must change no live block, total, peak or verdict."""
import json
import random

import pytest

from bounded import assert_folding_changes_no_verdict, refold, verdicts
from harness import KIB, MIB, PYTHON, SAMPLES, kinds
from lavapipe import settings, trace_case

OPENCL = """
import pyopencl as cl, pyopencl.tools, threading
context = cl.create_some_context(interactive=False)
kept = []

def work():
    queue = cl.CommandQueue(context)
    for step in range(400):
        buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 8192 + 64 * (step % 7))
        part = buffer.get_sub_region(0, 1024)
        cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, 16, "uint8")[0].base.release(queue)
        queue.finish()
        if step % 10 == 0:
            kept.append(part)

threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""


def test_opencl_threads_with_views_and_maps(work):
    work.trace(PYTHON, "-c", OPENCL)
    assert_folding_changes_no_verdict(work)
    assert {"growing", "accumulating"} & set(kinds(work.json("leaks", trace="bounded")))


def test_vulkan_buffers_in_one_memory(work):
    dice, live, script = random.Random(1), set(), []
    for _ in range(3000):
        slot = dice.randrange(40)
        size = 64 * KIB * dice.randrange(1, 17)
        script.append(f"-{slot}" if slot in live else f"+{slot} {slot * MIB} {size}")
        live ^= {slot}
    trace_case(work, "scripted", ARENA=40 * MIB, input="\n".join(script) + "\n")
    # The first buffer only becomes a block when the second comes, which a fold does not count as a creation.
    assert_folding_changes_no_verdict(work, nor_any_age=False)


@pytest.mark.parametrize("sample, status", [("tiles", 1), ("tiles_fixed", 0)])
def test_vulkan_buffers_that_are_made_without_a_step(work, sample, status):
    work.trace(SAMPLES / sample, **settings(work))
    refold(work)
    work.report("leaks", trace="bounded", status=status)
    assert verdicts(work, "leaks", "bounded") == verdicts(work, "leaks", "whole")


def test_vulkan_threads_whose_buffers_have_memory_to_themselves(work):
    trace_case(work, "threads")
    assert_folding_changes_no_verdict(work, nor_any_age=False)
    assert work.json("summary", trace="bounded")["pools"][0]["allocations"] == 8 * 500 * 2


PIECES = """#include <gputrace.h>
#include "blocks.h"
static void map(CUdeviceptr at) {
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle piece;
    EXPECT(!cuMemCreate(&piece, 2 * MIB, &where, 0) && !cuMemMap(at, 2 * MIB, 0, piece, 0));
}
int main(void) {
    CUdeviceptr start;
    use_device(0);
    EXPECT(!cuMemAddressReserve(&start, 64 * MIB, 0, 0, 0));
    for (int i = 0; i < 4; i++) map(start + i * 2 * MIB);
    map(start + 8 * MIB);
    for (int round = 0; round < 5000; round++) {
        char *block = (char *)start + (round == 10 ? 7 * MIB : 0);
        gputrace_pool_alloc("cache", block, round == 20 ? 4 * MIB : 2 * MIB);
        gputrace_pool_free("cache", block);
    }
}"""


def test_a_piece_that_only_the_end_of_one_brief_block_lay_in_stays_a_slab(work):
    work.trace(work.compile("pieces", PIECES))
    assert_folding_changes_no_verdict(work)
    [pool] = work.json("summary", trace="bounded")["pools"]
    assert pool["reserved_bytes"] == 5 * 2 * MIB


LATE_POOL = """#include <gputrace.h>
#include "blocks.h"
int main(void) {
    CUdeviceptr staging, slab;
    use_device(0);
    churn(1, MIB);
    for (int round = 1; round <= 10; round++)
        EXPECT(!cuMemAlloc(&staging, round * MIB) && !cuMemFree(staging));
    churn(5000, MIB);
    EXPECT(!cuMemAlloc(&slab, 64 * MIB));
    for (int round = 0; round < 5000; round++) {
        gputrace_pool_alloc("cache", (void *)slab, 2 * MIB);
        gputrace_pool_free("cache", (void *)slab);
    }
}"""


def test_a_large_slab_that_is_little_used_does_not_displace_an_earlier_peak(work):
    work.trace(work.compile("late_pool", LATE_POOL))
    assert_folding_changes_no_verdict(work)
    assert work.json("peak", trace="bounded")["devices"][0]["bytes"] == 10 * MIB


SHRINKING = """#include "blocks.h"
int main(void) {
    use_device(0);
    for (int round = 20000; round; round--)
        churn(1, 512 * round);
}"""


def test_the_coarse_history_has_the_highest_level_of_each_stretch_of_a_tight_loop(work):
    """There are at least 128 stretches. The blocks shrink, so the first in each is its highest."""
    work.trace(work.compile("shrinking", SHRINKING))
    refold(work)
    made = [(event["time_ns"], event["bytes"]) for event in work.events(trace="whole")
            if event["call"] == "cuMemAlloc"]
    timeline = json.loads(work.report("export", "--format", "perfetto", trace="bounded", status=0).stdout)
    levels = {event["args"].get("bytes") for event in timeline["traceEvents"] if event["ph"] == "C"}
    stretch, last_kept = (made[-1][0] - made[0][0]) / 128, None
    for time, size in made:
        last_kept = time if size in levels else last_kept
        assert time - last_kept <= stretch
    assert len(made) == 20000 and len(levels) < 2000


RECYCLED = """#include "blocks.h"
int main(void) {
    CUdeviceptr block;
    use_device(0);
    churn(5000, MIB);
    CUdeviceptr freed = 0;
    for (int round = 0; round < 2; round++)
        RELEASE(freed = ALLOCATE(MIB));
    CUdeviceptr first_of_its_line = ALLOCATE(MIB);
    EXPECT(first_of_its_line == freed && cuMemAlloc(&block, 1ULL << 50) != CUDA_SUCCESS);
    churn(5000, MIB);
    RELEASE(first_of_its_line);
    churn(5000, MIB);
}"""


def test_a_block_keeps_its_address_from_a_young_one_that_had_it_before(work):
    """A line's first block is never young, and the failure promotes those that are."""
    work.trace(work.compile("recycled", RECYCLED))
    assert_folding_changes_no_verdict(work)
    assert work.json("summary", trace="bounded")["totals"]["live_bytes"] == 0


SECOND_FREE = """#include "blocks.h"
int main(void) {
    CUdeviceptr blocks[9];
    CUevent event;
    use_device(0);
    churn(1, 1024 * MIB);
    for (int i = 0; i < 9; i++) blocks[i] = ALLOCATE(4096);
    for (int i = 0; i < 9; i++) RELEASE(blocks[i]);
    for (int i = 0; i < 400; i++) {
        EXPECT(!cuEventCreate(&event, 0) && !cuEventDestroy(event));
        if (i % 16 == 0) churn(1, 64);
    }
    EXPECT(cuMemFree(blocks[8]) != CUDA_SUCCESS);
    churn(3000, 64);
}"""


def test_a_second_free_within_1024_events_is_told_as_one(work):
    work.trace(work.compile("second_free", SECOND_FREE))
    refold(work)
    assert kinds(work.json("misuse", trace="bounded", status=1)) == ["double-free"]

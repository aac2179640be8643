"""Real programs on real drivers: folding their traces must change no live block, total, peak or verdict."""
import random

from bounded import assert_folding_changes_no_verdict
from harness import KIB, MIB, PYTHON, kinds
from lavapipe import trace_case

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


def test_vulkan_threads_whose_buffers_have_memory_to_themselves(work):
    trace_case(work, "threads")
    assert_folding_changes_no_verdict(work, nor_any_age=False)
    assert work.json("summary", trace="bounded")["pools"][0]["allocations"] == 8 * 500 * 2

"""A live reader passes a free that is under way, and learns later that it was amended.

No test can stop a thread between its driver's return and its amendment. So the driver never returns, and the
test amends the release in the ring's file, as doc/format.md describes it.
"""

import mmap
import signal
import struct
import time

import pytest

from harness import REPORT
from terminal import Terminal

PAIRS_OF_WORK = 20_000
RING_HEADER, SLOT, OTHER_IN_SLOT = 384, 64, 32
TICKET, AMENDED = 1 << 63, 1 << 62

# Each line of its input is a command, and is answered with a line when that is done.
PROGRAM = """#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
int cuMemAlloc_v2(uint64_t *pointer, size_t size), cuMemFree_v2(uint64_t pointer);
static void *get_stuck(void *unused) {
    uint64_t block;
    cuMemAlloc_v2(&block, 80);
    cuMemFree_v2(block);
    return unused;
}
int main(void) {
    char line[16];
    uint64_t block;
    pthread_t thread;
    while (fgets(line, sizeof line, stdin)) {
        if (*line == 's')
            pthread_create(&thread, 0, get_stuck, 0);
        if (*line == 'k')
            cuMemAlloc_v2(&block, 4096);
        for (int i = 0; *line == 'w' && i < 20000; i++)
            cuMemAlloc_v2(&block, 16), cuMemFree_v2(block);
        puts("done"), fflush(stdout);
    }
}"""


def ask(process, request):
    process.stdin.write(request + "\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


def find_open_ticket(ring):
    """Waits for the one release that is under way, and returns the offset of its ticket."""
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        for offset in range(RING_HEADER + OTHER_IN_SLOT, RING_HEADER + 64 * SLOT, SLOT):
            if struct.unpack_from("<Q", ring, offset)[0] & (TICKET | AMENDED) == TICKET:
                return offset
        time.sleep(0.01)
    pytest.fail("no release has an open ticket")


@pytest.mark.parametrize("is_packed", [False, True], ids=["in the ring", "in a chunk"])
@pytest.mark.parametrize("is_amended", [False, True])
def test_a_follower_sees_later_events_and_then_the_amendment(work, busy_driver, is_amended, is_packed):
    with work.start(work.compile("program", PROGRAM, busy_driver)) as program:
        ask(program, "keep")
        with Terminal(work, REPORT, "top", "trace.bin") as top, \
                open(work.path / "trace.bin.ring", "r+b") as file, mmap.mmap(file.fileno(), 0) as ring:
            ask(program, "stick")
            offset = find_open_ticket(ring)
            ask(program, "keep")
            top.wait_for("3 allocations, 0 frees")
            top.process.send_signal(signal.SIGSTOP)
            if is_amended:
                struct.pack_into("<Q", ring, offset, struct.unpack_from("<Q", ring, offset)[0] | AMENDED)
            pairs = PAIRS_OF_WORK if is_packed else 0
            if is_packed:
                ask(program, "work")
            top.process.send_signal(signal.SIGCONT)
            for blocks in 4, 5:
                ask(program, "keep")
                top.wait_for(f"{pairs + blocks:,} allocations, {pairs + is_amended:,} free")
        program.kill()
    work.report("pack", "-o", "packed", status=0)
    for trace in "trace.bin", "packed":
        first = next(event for event in work.events(trace=trace) if event["event"] == "release")
        assert first["result"] == (0 if is_amended else None)

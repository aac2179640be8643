"""The shim's clock counts in ticks of 256 ns. What a report tells apart by time must not share a tick."""

from harness import PROGRAMS

DRIVER = PROGRAMS / "libcounter_driver.so"
ROUNDS = 1000
PROGRAM = f"""#include <gputrace.h>
int cuMemAlloc_v2(void **, unsigned long), cuMemFree_v2(void *);
int main(void) {{
    for (int round = 0; round < {ROUNDS}; round++) {{
        void *block;
        cuMemAlloc_v2(&block, 64);
        cuMemAlloc_v2(0, 64);
        cuMemFree_v2(block);
        gputrace_mark("round");
    }}
}}"""


def test_a_mark_and_the_call_after_a_failure_have_later_times(work):
    work.trace(work.compile("app", PROGRAM, DRIVER, f"-Wl,-rpath,{PROGRAMS}"))
    one_round = ["allocate", "failure", "release", "mark"]
    events = [(event["event"], event["time_ns"]) for event in work.events() if event["event"] in one_round]
    assert [name for name, _ in events] == one_round * ROUNDS
    waits = [(name, later - time) for (name, time), (_, later) in zip(events, events[1:])]
    assert all(wait % 256 == 0 for _, wait in waits)
    assert all(wait > 0 for after, wait in waits if after != "allocate")

"""A run whose every byte and moment is known, for the page and the exports."""
from harness import MIB
from synthetic import MARK, Trace

MILLISECOND = 10**6
HOSTILE = "</script><img src=x onerror=alert(1)><!--"


def mark(trace, name):
    marks = trace.__dict__.setdefault("marks", {})
    trace.event(MARK, kind=0, other=trace.define(marks, name, 7, lambda: (name,)))


def known_run(path):
    """On cuda:0, of 256 MiB: 64 MiB of weights throughout, 20 leaks of 1 MiB, and in the middle a spike of
    128 MiB on another thread, followed by a failure. On cuda:1, 8 MiB that is freed."""
    trace = Trace(capacity=256 * MIB, pace=MILLISECOND)
    weights = trace.allocate(64 * MIB, "load_weights:10 main:1", duration=MILLISECOND // 2)
    table = trace.allocate(8 * MIB, "make_table:40 main:4", device=1)
    for step in range(20):
        trace.wait(10)
        trace.allocate(MIB, "keep_frame:20 main:2")
        if step == 9:
            mark(trace, "halfway")
            spike = trace.allocate(128 * MIB, "scratch:30 work:3", thread="worker")
            trace.fail(100 * MIB, "scratch:31 work:3", thread="worker")
            trace.free(spike, thread="worker", duration=MILLISECOND // 4)
    trace.wait(10)
    trace.free(table)
    trace.free(weights)
    return trace.write(path)


def spiky_run(path, pairs, spikes):
    """Far more changes than any timeline keeps, and among them spikes of 101, 102... MiB, each 1 us long."""
    trace = Trace(capacity=256 * MIB)
    for pair in range(pairs):
        number, rest = divmod(pair, pairs // spikes)
        is_spike = rest == pairs // spikes // 2
        trace.free(trace.allocate((101 + number) * MIB if is_spike else MIB,
                                  "spike:5" if is_spike else "steady:6"))
    return trace.write(path)

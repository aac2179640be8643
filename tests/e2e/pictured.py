"""A run whose every byte and moment is known, for the page and the exports."""
import json

from harness import MIB, ROOT, SIM
from synthetic import COMPLETE, CREATE, CUDA_MAPPING, CUDA_PHYSICAL, MARK, RELEASE, VIEW, Trace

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


def pooled_run(path, outer="arena"):
    """In a slab of 256 MiB the pool `outer` keeps 32 MiB of weights and lends 64 MiB to the pool "tensors",
    in which 20 blocks of 1 MiB leak. Then 8 MiB more from the driver make the peak, and are freed."""
    trace, slab = Trace(capacity=512 * MIB, pace=MILLISECOND), 1 << 40
    trace.allocate(256 * MIB, "grow_arena:10 main:1", slab)
    trace.pool_allocate(outer, slab + 64 * MIB, 32 * MIB, "load_weights:20 main:2")
    trace.pool_allocate(outer, slab, 64 * MIB, "grow_tensors:30 main:3")
    for step in range(20):
        trace.pool_allocate("tensors", slab + step * MIB, MIB, "keep_frame:40 main:4")
        scratch = trace.pool_allocate("tensors", slab + 40 * MIB, 10 * MIB, "scratch:50 main:5")
        trace.pool_free("tensors", scratch)
    trace.free(trace.allocate(8 * MIB, "save:60 main:6"))
    return trace.write(path)


def mapped_run(path):
    """A pool maps three pieces of 20 MiB side by side, and uses 50 MiB across them. It then keeps 25 MiB that
    begin 5 MiB in, and gives the last piece back."""
    trace, start = Trace(pace=MILLISECOND), 1 << 40
    for piece in range(3):
        trace.event(CREATE, piece + 1, 20 * MIB, "grow:10 main:1", device=1, kind=CUDA_PHYSICAL)
        trace.event(CREATE, start + piece * 20 * MIB, 20 * MIB, "grow:11 main:1", other=piece + 1, device=1,
                    kind=CUDA_MAPPING, flags=VIEW)
    trace.pool_free("arena", trace.pool_allocate("arena", start, 50 * MIB, "scratch:20 main:2"))
    trace.pool_allocate("arena", start + 5 * MIB, 25 * MIB, "keep:30 main:3")
    trace.event(RELEASE, start + 40 * MIB, 20 * MIB, kind=CUDA_MAPPING, flags=COMPLETE)
    trace.event(RELEASE, 3, kind=CUDA_PHYSICAL, flags=COMPLETE)
    return trace.write(path)


def crowded_run(folder):
    """On a device of 256 MiB, pid 1 holds 100 MiB on one thread, and pid 2 holds 60 MiB on each of three."""
    for pid, sizes in (1, [100]), (2, [60, 60, 60]):
        trace = Trace(pid=pid, capacity=256 * MIB, uuids=(1,), argv=(f"/bin/rank{pid}",))
        blocks = [trace.allocate(size * MIB, thread=f"t{number}") for number, size in enumerate(sizes)]
        trace.wait(10)
        for block in blocks:
            trace.free(block)
        trace.write(folder / ("trace.bin" if pid == 1 else f"trace.bin.p{pid}"))


def whole_card_run(work, request_mib, status, **variables):
    """Traces a program that has blocks, an idle pool, a context and modules, and then asks for `request_mib`.
    Returns the bytes of the blocks, the idle pool, the driver and other tenants in the simulator's ledger."""
    client = work.compile("whole_card", (ROOT / "tests/e2e/clients/whole_card.c").read_text(),
                          SIM / "runtime/libcudart.so.13", f"-Wl,-rpath,{SIM}/runtime")
    work.trace(client, "some_of_each", request_mib, status=status, SIM_CUDA_LEDGER="ledger.json",
               SIM_CUDA_CONTEXT_BYTES=300 * MIB, **variables)
    ledger = json.loads((work.path / "ledger.json").read_text())
    return [ledger["devices"][0]["live_bytes"],
            *(ledger["cards"][0][f"{part}_bytes"] for part in ("pool_idle", "driver", "tenant"))]

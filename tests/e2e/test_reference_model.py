"""Seeded random programs, judged by the analyzer and by a model that is too plain to be wrong."""

import csv
import random
from collections import Counter, namedtuple

import pytest

import synthetic
from harness import only, top
from synthetic import Trace


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_agree_with_a_plain_model(work, seed):
    """The reference keeps a list of live blocks, and adds it up again after every step."""
    chance, trace = random.Random(seed), Trace()
    blocks, peaks, shares, thread_peaks, total_peak, frees = {}, [0, 0], [{}, {}], {}, 0, 0

    def held(keep):
        return sum(block["size"] for block in blocks.values() if keep(block))

    def drop(handle):
        nonlocal frees
        while (
            handle in blocks
            and not blocks[handle]["references"]
            and all(b["parent"] != handle for b in blocks.values())
        ):
            block = blocks.pop(handle)
            frees += block["parent"] is None
            handle = block["parent"]

    for _ in range(600):
        thread, roll = f"t{chance.randrange(5)}", chance.random()
        common = {"thread": thread, "kind": synthetic.OPENCL_MEMORY}
        owned = [handle for handle, block in blocks.items() if block["references"]]
        unused = min(set(range(16, 16 * 700, 16)) - set(blocks))
        if roll < 0.4 or not owned:
            block = {
                "size": chance.randrange(1, 1 << 30),
                "device": chance.randrange(2),
                "host": chance.random() < 0.1,
                "thread": thread,
                "references": 1,
                "parent": None,
                "site": f"f{chance.randrange(6)}",
            }
            blocks[unused] = block
            trace.allocate(
                block["size"],
                block["site"] + ":1",
                unused,
                block["device"],
                flags=synthetic.HOST * block["host"],
                **common,
            )
        elif roll < 0.45:
            blocks[unused] = {
                "size": 0,
                "device": 0,
                "host": True,
                "thread": thread,
                "references": 1,
                "parent": chance.choice(owned),
                "site": None,
            }
            trace.allocate(
                64, "view:1", unused, flags=synthetic.VIEW, other=blocks[unused]["parent"], **common
            )
        elif roll < 0.55:
            handle = chance.choice(owned)
            blocks[handle]["references"] += 1
            trace.event(synthetic.RETAIN, handle, **common)
        else:
            handle, refused = chance.choice(owned), chance.random() < 0.1
            trace.event(synthetic.RELEASE, handle, **common)
            trace.event(synthetic.RESULT, result=int(refused), **common)
            blocks[handle]["references"] -= not refused
            drop(handle)
        total_peak = max(total_peak, held(lambda b: True))
        thread_peaks[thread] = max(thread_peaks.get(thread, 0), held(lambda b: b["thread"] == thread))
        for device in 0, 1:
            here = [b for b in blocks.values() if b["device"] == device and not b["host"]]
            if sum(b["size"] for b in here) > peaks[device]:
                peaks[device] = sum(b["size"] for b in here)
                shares[device] = {
                    b["thread"]: sum(o["size"] for o in here if o["thread"] == b["thread"]) for b in here
                }
    trace.write(work.path / "trace.bin")

    summary = work.json("summary")
    assert [summary["totals"][key] for key in ("peak_bytes", "live_bytes", "frees")] == [
        total_peak,
        held(lambda b: True),
        frees,
    ]
    assert {thread["name"]: thread["peak_bytes"] for thread in summary["threads"]} == thread_peaks
    assert [device["peak_bytes"] for device in summary["devices"]] == peaks
    assert [
        {t["name"]: t["bytes"] for t in device["at_peak"]["threads"]} for device in summary["devices"]
    ] == shares
    findings = work.json("check", "--capacity", "1")["findings"]
    assert {
        f["devices"][0]: {t["name"]: t["bytes"] for t in f["threads"]}
        for f in findings
        if f["kind"] == "over-capacity"
    } == {"cuda:0": shares[0], "cuda:1": shares[1]}
    assert {top(f)["function"]: f["bytes"] for f in findings if f["kind"] in ("growing", "unfreed")} == {
        block["site"]: held(lambda b: b["site"] == block["site"])
        for block in blocks.values()
        if block["site"]
    }
    assert not [f for f in findings if f["kind"].endswith("-free")]


Block = namedtuple("Block", "pid device pool address size site thread outer")
TENANTS = {"slab0": "outer", "slab1": "outer", "chunk0": "inner", "chunk1": "inner"}
PLAIN_SITES = {None: ("plain0", "plain1"), "outer": ("take0", "take1"), "inner": ("tensor0", "tensor1")}
DEVICES = ("cuda:0", "cuda:1")


class Job:
    """Processes whose pool "inner" divides blocks of the pool "outer", which divides the driver's. Every
    figure is counted afresh from the list of live blocks."""

    def __init__(self, seed):
        self.chance, self.clock = random.Random(seed), 1000
        self.traces, self.ended, self.blocks = {}, set(), []
        self.slab_sites, self.first_slabs = set(), {}
        self.peaks = [{"bytes": 0}, {"bytes": 0}]
        self.pool_peaks, self.handed_out = Counter(), Counter()

    def running(self):
        return [block for block in self.blocks if block.pid not in self.ended]

    def is_slab(self, block):
        return (block.pid, block.device, block.site) in self.slab_sites

    def figures(self, blocks, pool):
        return (sum(block.size for block in blocks if block.pool == pool),
                sum(block.size for block in blocks if self.is_slab(block) and TENANTS[block.site] == pool))

    def idle(self, blocks, pid, device, pool):
        used, reserved = self.figures([b for b in blocks if (b.pid, b.device) == (pid, device)], pool)
        return reserved - used

    def load(self, blocks):
        parts = [(block, block.size) for block in blocks if not self.is_slab(block)]
        parts += [(slab, self.idle(blocks, *heap)) for heap, slab in self.first_slabs.items()]
        load = {"sites": Counter(), "threads": Counter(), "processes": Counter()}
        for block, size in parts:
            load["sites"][block.site, block.pool] += size
            load["threads"][block.pid, block.thread] += size
            load["processes"][block.pid] += size
        return {"bytes": sum(b.size for b in blocks if not b.pool), **{key: +load[key] for key in load}}

    def gaps(self, slab):
        start = slab.address
        for block in sorted((block for block in self.blocks if block.outer is slab), key=lambda b: b.address):
            yield start, block.address - start
            start = block.address + block.size
        yield start, slab.address + slab.size - start

    def trace(self, pid):
        self.clock += 1000
        if pid not in self.traces:
            self.traces[pid] = Trace(pid=pid, pace=1, start=self.clock, capacity=1 << 40)
        self.traces[pid].time = self.clock
        return self.traces[pid]

    def allocate(self, pid, trace, thread):
        chance = self.chance
        slabs = [block for block in self.blocks if block.pid == pid and block.site in TENANTS]
        outer = chance.choice(slabs) if slabs and chance.random() < 0.8 else None
        pool = outer and TENANTS[outer.site]
        site = chance.choice(PLAIN_SITES[pool] + {None: ("slab0", "slab1") * 2, "outer": ("chunk0", "chunk1"),
                                                  "inner": ()}[pool])
        if not outer:
            taken = {block.address for block in self.blocks if block.pid == pid and not block.pool}
            address = min(set(range(1 << 32, 1 << 41, 1 << 32)) - taken)
            block = Block(pid, chance.randrange(2), None, address, chance.randrange(1 << 20, 1 << 30), site,
                          thread, None)
            trace.allocate(block.size, site + ":1", address, block.device, thread=thread)
        else:
            start, room = max(self.gaps(outer), key=lambda gap: gap[1])
            if not room:
                return
            size = chance.choice([room, chance.randint(1, room), chance.randint(1, room) // 4 + 1])
            address = start + chance.choice([0, chance.randint(0, room - size)])
            block = Block(pid, outer.device, pool, address, size, site, thread, outer)
            self.slab_sites.add((pid, outer.device, outer.site))
            self.first_slabs.setdefault((pid, outer.device, pool), outer)
            self.handed_out.update([(pool, None), (pool, DEVICES[outer.device])])
            trace.pool_allocate(pool, address, size, site + ":1", thread=thread)
        self.blocks.append(block)

    def drop(self, block):
        self.blocks = [other for other in self.blocks if other is not block]
        for inside in [other for other in self.blocks if other.outer is block]:
            self.drop(inside)

    def step(self, pid):
        trace, thread = self.trace(pid), f"t{self.chance.randrange(3)}"
        own = [block for block in self.blocks if block.pid == pid]
        if not own or self.chance.random() < 0.7:
            self.allocate(pid, trace, thread)
        else:
            block = self.chance.choice(own)
            if block.pool:
                trace.pool_free(block.pool, block.address, thread=thread)
            else:
                trace.free(block.address, thread=thread)
            self.drop(block)
        for device in None, 0, 1:
            here = [block for block in self.running() if device in (None, block.device)]
            if device is not None and sum(b.size for b in here if not b.pool) > self.peaks[device]["bytes"]:
                self.peaks[device] = self.load(here)
            for pool in "outer", "inner":
                for name, value in zip(("used", "reserved"), self.figures(here, pool)):
                    key = pool, None if device is None else DEVICES[device], name
                    self.pool_peaks[key] = max(self.pool_peaks[key], value)

    def expected(self):
        """What `summary` and the CSV export would say if every trace ended now."""
        pools = {}
        for (pool, label), count in self.handed_out.items():
            here = [block for block in self.blocks if label in (None, DEVICES[block.device])]
            pools[pool, label] = (count, *self.figures(here, pool), self.pool_peaks[pool, label, "used"],
                                  self.pool_peaks[pool, label, "reserved"])
        left = self.load(self.blocks)
        return {"pools": pools, "live_bytes": left["bytes"], "left": left["sites"],
                "pids": sorted(self.traces),
                "peaks": {label: peak for label, peak in zip(DEVICES, self.peaks) if peak["bytes"]}}

    def fail(self, pid):
        """Ends the process on a request that any idle memory could serve. Returns what `oom` should say."""
        device = self.chance.randrange(2)
        self.trace(pid).fail(1, "last:1", device=device)
        here = [block for block in self.running() if block.device == device]
        idle, heap = max(((self.idle(here, *heap), heap) for heap in self.first_slabs), default=(0, None))
        slabs = [b for b in here if self.is_slab(b) and (b.pid, b.device, TENANTS[b.site]) == heap]
        self.ended.add(pid)
        return self.load(here), idle, max((size for slab in slabs for _, size in self.gaps(slab)), default=0)


def reported_load(total, sites, shares):
    return {"bytes": total,
            "sites": {(top(site)["function"], site.get("pool")): site["bytes"] for site in sites},
            "threads": {(t["pid"], t["name"]): t["bytes"] for t in shares["threads"] if t["bytes"]},
            "processes": {process["pid"]: process["bytes"] for process in shares["processes"]}}


def reported(work, *options):
    summary = work.json("summary", *options, trace=".")
    keys = "allocations", "used_bytes", "reserved_bytes", "peak_used_bytes", "peak_reserved_bytes"
    left = Counter()
    table = work.report("export", "--format", "csv", *options, trace=".").stdout
    for row in csv.DictReader(table.splitlines()):
        left[row["function"], row["pool"] or None] += int(row["live_bytes"])
    return {"pools": {(pool["name"], part.get("id")): tuple(part[key] for key in keys)
                      for pool in summary["pools"] for part in (pool, *pool["devices"])},
            "live_bytes": summary["totals"]["live_bytes"], "left": +left,
            "pids": sorted(process["pid"] for process in summary["processes"]),
            "peaks": {d["id"]: reported_load(d["peak_bytes"], d["at_peak"]["sites"], d["at_peak"])
                      for d in summary["devices"] if d["peak_bytes"]}}


@pytest.mark.parametrize("seed", range(40))
def test_nested_pools_on_several_devices_in_several_processes(work, seed):
    job = Job(seed)
    lives = {1: range(400), 2: range(job.chance.randrange(100), job.chance.randrange(200, 400)),
             3: range(job.chance.randrange(300), 400)}
    cut_step = job.chance.randrange(20, 400)
    for step in range(400):
        if step == lives[2].stop:
            load, idle, gap = job.fail(2)
        job.step(job.chance.choice([pid for pid in lives if step in lives[pid]]))
        if step == cut_step:
            cut_time, at_cut = job.clock + 500, job.expected()
    for pid, trace in job.traces.items():
        trace.time = trace.time if pid in job.ended else job.clock + 1000
        trace.write(work.path / f"{pid}.bin", status=int(pid in job.ended))

    assert reported(work) == job.expected()
    assert reported(work, "--at", f"{cut_time / 1e9:.9f}") == at_cut
    fatal = only(work.json("oom", trace=".", status=1), "fatal")
    assert reported_load(fatal["held_bytes"], fatal["related"], fatal) == load
    # Random blocks can look like growth, which is blamed first.
    if idle and fatal["blame"] != "leak":
        assert (fatal["idle_bytes"], fatal["largest_gap_bytes"]) == (idle, gap)

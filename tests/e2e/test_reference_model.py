"""Seeded random programs, judged by the analyzer and by a model that is too plain to be wrong."""

import random

import pytest

import synthetic
from harness import top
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

"""torch.cuda.nvtx on PyTorch's real wheel, against PyTorch's own statistics."""
import pytest

from harness import MIB, ROOT, kinds, only
from ranged import figures
from rig import printed

MEASURED = """
    import contextlib, json, threading, torch
    expected = {}

    @contextlib.contextmanager
    def measured(name, device=0):
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_stats(device)
        with torch.cuda.nvtx.range(name):
            yield
        after = torch.cuda.memory_stats(device)
        count, allocations, peak = expected.get(name, (0, 0, 0))
        made = after["allocation.all.allocated"] - before["allocation.all.allocated"]
        added = after["allocated_bytes.all.peak"] - before["allocated_bytes.all.current"]
        expected[name] = count + 1, allocations + made, max(peak, added)

    def train(name, device, rows, kept):
        layers = [torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512)]
        model = torch.nn.Sequential(*layers).to(device)
        # cuBLAS takes memory at its first use, which PyTorch's statistics do not have.
        model(torch.ones(rows, 512, device=device)).sum().backward()
        for step in range(30):
            model.zero_grad()
            with measured(f"{name} forward", device):
                loss = model(torch.ones(rows, 512, device=device)).sum()
            with measured(f"{name} backward", device):
                loss.backward()
            with measured(f"{name} log", device):
                kept.append(torch.ones(1 << 18, device=device))

    torch.cuda.init()
"""


def assert_agrees(rig, result):
    rows = figures(rig.json("ranges"))
    assert {name: list(row[:3]) for name, row in rows.items()} == printed(result)
    return rows


@pytest.mark.parametrize("allocator", [None, "expandable_segments:True"])
def test_a_backward_pass_counts_in_the_range_that_waits_for_it(rig, allocator):
    script = rig.script(MEASURED + """
    history = []
    train("one", 0, 4096, history)
    print(json.dumps(expected))
    """)
    rows = assert_agrees(rig, rig.record(script, PYTORCH_ALLOC_CONF=allocator))
    assert rows["one backward"][1] >= 30 * 4 and rows["one log"] == (30, 30, MIB, 30 * MIB)
    assert [part["name"] for part in only(rig.json("leaks"), "growing")["ranges"]] == ["one log"]


def test_two_threads_that_wait_at_one_line_are_told_apart(rig):
    script = rig.script(MEASURED + """
    threads = [threading.Thread(target=train, args=(name, device, 256 << 3 * device, []))
               for device, name in enumerate(["small", "large"])]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(json.dumps(expected))
    """)
    assert_agrees(rig, rig.record(script))


def test_a_range_for_every_operation_leaves_a_healthy_loop_clean(rig):
    script = rig.script("""
        import torch
        model = torch.nn.Linear(512, 512).cuda()
        with torch.autograd.profiler.emit_nvtx():
            for step in range(50):
                model(torch.ones(64, 512, device="cuda")).sum().backward()
    """)
    rig.record(script)
    assert any(name.startswith("aten::linear") for name in figures(rig.json("ranges")))
    document = rig.json("check", status=0)
    assert kinds(document, failing=True) == [] and document["warnings"] == []


def test_the_python_modules_calls_do_not_break_a_compiled_graph(rig):
    script = rig.script("""
        import gputrace, torch

        @gputrace.range("inner")
        def inner(value):
            return value + 1

        @torch.compile(backend="eager", fullgraph=True)
        def whole(value):
            with gputrace.range("middle"):
                gputrace.mark("compiled")
                gputrace.step()
                return inner(value) * 2

        with gputrace.range("outer"):
            assert whole(torch.ones(1)).item() == 4
    """)
    rig.record(script, PYTHONPATH=ROOT / "python")
    assert list(figures(rig.json("ranges"))) == ["outer"]

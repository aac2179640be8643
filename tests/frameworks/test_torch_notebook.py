"""A PyTorch notebook in a real ipykernel, on the simulated driver. PyTorch's own counter is the oracle."""
import sys

import pytest

from harness import MIB, ROOT, advice, kinds, only
from rig import RUN

sys.path.insert(0, str(ROOT / "tests/notebook"))
import kernels  # noqa: E402

SET_UP = """
    import torch
    model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 8)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    batch = torch.ones(512, 512, device="cuda")
"""
TRAINING = """
    for step in range(20):
        optimizer.zero_grad()
        model(batch).mean().backward()
        optimizer.step()
"""
TOO_LARGE = """
    def attempt():
        first = torch.empty(3 << 30, dtype=torch.uint8, device="cuda")
        return torch.empty(6 << 30, dtype=torch.uint8, device="cuda")
    attempt()
"""
EVALUATION = """
    %%time
    total = 0
    for step in range(100):
        total += model(batch).mean()
"""


def allocated(kernel):
    return int(kernel.run("print(torch.cuda.memory_allocated())").stdout)


def test_a_session_from_healthy_training_to_a_leak(rig):
    with kernels.started(rig, before=[RUN]) as kernel:
        for cell in SET_UP, *[TRAINING] * 4:
            kernel.run(cell)
        assert kernel.run("%gputrace").stdout.splitlines()[-1].startswith("PASS")

        before = allocated(kernel)
        shown = kernel.run("batch[:2], torch.empty(5 << 20, dtype=torch.uint8, device='cuda')[:0]").number
        assert "%gputrace release" in kernel.run(TOO_LARGE, fails=True).stderr
        report = kernel.run("%gputrace").stdout
        assert f"  Out[{shown}]: 5 MiB\n  the last error's traceback: 3 GiB\n" in report
        assert kernels.cell_lines(only(kernel.json("oom"), "recovered"))[0] == (shown + 1, 3)
        assert allocated(kernel) >= before + (5 + 3072) * MIB
        kernel.run("%gputrace release")
        assert allocated(kernel) == before

        leaking = kernel.run(EVALUATION).number
        assert kernels.cell_lines(only(kernel.json("leaks"), "growing")) == [(leaking, 4)]
    [trace] = kernels.recorded_traces(rig)
    assert kinds(rig.json("check", trace=trace), failing=True) == ["growing"]
    assert f"cell {leaking}, line 4\n      | total += model" in rig.report("check", trace=trace).stdout


@pytest.mark.parametrize("cell, is_leak", [
    ("model = torch.nn.Linear(512, 512)\nmodel.cuda()", True),
    ("model = torch.nn.Linear(512, 512).cuda()", False),
    ("deep.cuda()", False),
    ("deep[get_ipython().execution_count // 14 * 6:][:6].cuda();", False)])
def test_a_cell_that_shows_a_new_model_in_each_run_leaks_them(rig, cell, is_leak):
    with kernels.started(rig, before=[RUN]) as kernel:
        kernel.run("import torch")
        kernel.run("deep = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(12)))")
        for _ in range(12):
            kernel.run(cell)
    [trace] = kernels.recorded_traces(rig)
    leaks = [finding for finding in rig.json("check", trace=trace)["findings"] if finding["fails"]]
    assert [(leak["count"], "Out[n]" in advice(leak)) for leak in leaks] == [(24, True)] * is_leak

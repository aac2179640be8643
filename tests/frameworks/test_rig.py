"""The rig itself: PyTorch runs in it, and what it adds stays out of the plain simulator."""
import json
from pathlib import Path

import pytest

from harness import PYTHON, Workspace
from rig import OLDEST_TORCH, Rig, printed

FEATURES = Path(__file__).with_name("torch_features.py")
# A number counts the parameters that got a gradient, or for `capture` the elements of its result.
EXPECTED = {"dense": 4, "attention": 12, "convolution": 4, "threads": [4] * 4, "copies": [0, 1, 2, 3],
            "capture": 64 * 64, "snapshot": True, "profiler": True, "out_of_memory": True,
            "loader": [[0, 1, 2, 3], [4, 5, 6, 7]]}
LOOK_UP = """
import ctypes
driver, function = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuGetProcAddress(b"cuCoredumpGetAttribute", ctypes.byref(function), 13000, ctypes.c_uint64(0))
print(hasattr(driver, "cuCoredumpGetAttribute"), bool(function))
"""


def test_pytorch_runs(rig):
    assert printed(rig.python(FEATURES, *EXPECTED)) == EXPECTED


@pytest.mark.frameworks
def test_the_oldest_pytorch_runs(tmp_path):
    assert printed(Rig(tmp_path, OLDEST_TORCH).python(FEATURES, *EXPECTED)) == EXPECTED


@pytest.mark.frameworks
def test_cuda_11_makes_no_context_for_a_device_that_is_only_chosen(tmp_path):
    rig = Rig(tmp_path, OLDEST_TORCH)
    rig.python("-c", "import torch; torch.ones(1, device='cuda:1')", SIM_CUDA_LEDGER="ledger")
    assert json.loads((rig.path / "ledger").read_text())["calls"]["cuDevicePrimaryCtxRetain"] == 1


@pytest.mark.parametrize("variable, value, call", [
    ("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True", "cuMemCreate"),
    ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", "cuMemAllocAsync"),
    ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1", "cuMemFree_v2"),
])
def test_pytorch_runs_with_its_other_allocators(rig, variable, value, call):
    expected = {name: EXPECTED[name] for name in ("dense", "copies", "out_of_memory")}
    assert printed(rig.python(FEATURES, *expected, SIM_CUDA_LEDGER="ledger", **{variable: value})) == expected
    assert json.loads((rig.path / "ledger").read_text())["calls"][call] > 0


def test_each_operation_reaches_the_driver_as_a_launch(rig):
    script = "import torch; a = torch.empty(8, 8, device='cuda'); [(a * 2, a @ a) for _ in range(5)]"
    rig.python("-c", script, SIM_CUDA_LEDGER="ledger")
    assert json.loads((rig.path / "ledger").read_text())["calls"]["cuLaunchKernel"] == 2 * 5


def test_only_the_rigs_driver_has_stubs(rig):
    assert rig.python("-c", LOOK_UP).stdout.split() == ["True", "True"]
    assert Workspace(rig.path).run(PYTHON, "-c", LOOK_UP, status=0).stdout.split() == ["False", "False"]

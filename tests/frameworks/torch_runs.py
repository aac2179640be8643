"""Records the scripts in torch/ two at a time and only once, since PyTorch is slow to start."""
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import line_of
from rig import OLDEST_TORCH, TORCH, Rig

SCRIPTS = Path(__file__).resolve().parent / "torch"
OLD = (OLDEST_TORCH,)
# The scripts' batch has 64 rows, and their layers are 512 wide.
HIDDEN_STATE, WEIGHT = 64 * 512 * 4, 512 * 512 * 4
ALLOCATORS = {
    "native": {},
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
    "unfollowed": {"GPUTRACE_POOLS": "0"},
}


class Run(NamedTuple):
    script: str
    arguments: tuple = ()
    allocator: str = "native"
    frameworks: tuple = (TORCH,)

    def line(self, marker):
        return line_of(SCRIPTS / f"{self.script}.py", marker)


def runs(*all_runs):
    """Runs a test for each. Its fixture `recorded` is a Rig with the trace and the `result`."""
    return pytest.mark.parametrize("run", [
        pytest.param(run, id="-".join([run.script, *(Path(word).name for word in run.arguments),
                                       run.allocator, run.frameworks[-1]]),
                     marks=[pytest.mark.frameworks] * (run.frameworks != (TORCH,)))
        for run in all_runs])


def record(rig, run):
    script = SCRIPTS / f"{run.script}.py"
    rig.result = rig.record(script, *run.arguments, status=None, **ALLOCATORS[run.allocator])
    return rig


@pytest.fixture(scope="module")
def recordings(request, tmp_path_factory):
    wanted = dict.fromkeys(item.callspec.params["run"] for item in request.session.items
                           if item.module is request.module and "recorded" in item.fixturenames)
    with ThreadPoolExecutor(2) as pool:
        yield {run: pool.submit(record, Rig(tmp_path_factory.mktemp("torch"), *run.frameworks), run)
               for run in wanted}


@pytest.fixture
def recorded(recordings, run):
    return recordings[run].result()

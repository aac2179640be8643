"""The shim's cuGetProcAddress table against NVIDIA's real driver, which loads and answers with no device."""

import json
import re
import subprocess
from collections import defaultdict

import pytest

from harness import PYTHON, ROOT, SHIM, Workspace, missing

DRIVERS = ROOT / ".venv/nvidia-drivers"
# Before this version sizes and pointers had 32 bits, and the shim leaves those forms alone.
FIRST_WIDE_VERSION = 3020


def symbols_by_offset(library, *options):
    names = defaultdict(set)
    for line in subprocess.check_output(["nm", "--defined-only", *options, library], text=True).splitlines():
        offset, _, name = line.split()
        names[int(offset, 16)].add(name.partition("@")[0])
    return names


def without_suffixes(symbol):
    return re.sub(r"(_v\d+)?(_ptsz|_ptds)?$", "", symbol)


class Lookups:
    """Every lookup of a name that the shim wraps, and of a few others, with and without the shim."""

    def __init__(self, work, folder):
        self.exports = symbols_by_offset(folder / "libcuda.so.1", "-D")
        self.wrappers = symbols_by_offset(SHIM)
        shim_exports = set().union(*symbols_by_offset(SHIM, "-D").values())
        self.wrapped = {name for name in shim_exports if re.match("cu[A-Z]", name)}
        self.names = {without_suffixes(symbol) for symbol in self.wrapped}
        command = [PYTHON, ROOT / "tests/e2e/clients/driver_lookups.py", *self.names, "cuInit", "cuMemcpy",
                   "cuMemAlloc_v2", "cuNoSuchFunction", ""]
        self.plain = json.loads(work.run(*command, status=0, LD_LIBRARY_PATH=folder).stdout)
        self.traced = json.loads(work.trace(*command, LD_LIBRARY_PATH=folder).stdout)

    def meant(self, answer):
        """The wrapped symbols among the driver's names for the function that it answered with."""
        return self.exports[answer[-1]] & self.wrapped

    def wrapper_given(self, answer):
        """The symbols whose wrapper the answer is. Each symbol has several, numbered from 0."""
        if answer[-2] != SHIM.name:
            return set()
        return {re.sub(r"_\d+$", "", name) for name in self.wrappers[answer[-1]]}


@pytest.fixture(scope="module", params=["12.9.1", "13.2.0"])
def lookups(request, tmp_path_factory):
    folder = DRIVERS / request.param / "cuda-compat"
    if not (folder / "libcuda.so.1").exists():
        missing(f"NVIDIA's driver for CUDA {request.param}, which .ci/nvidia-drivers.sh installs,")
    return Lookups(Workspace(tmp_path_factory.mktemp("lookups")), folder)


def test_each_answer_is_the_wrapper_of_the_very_function_that_the_driver_means(lookups):
    pairs = [(plain, traced) for plain, traced in zip(lookups.plain, lookups.traced) if lookups.meant(plain)]
    assert len(pairs) > 1000
    assert [(plain, lookups.meant(plain), lookups.wrapper_given(traced)) for plain, traced in pairs
            if plain[:5] != traced[:5] or not lookups.meant(plain) & lookups.wrapper_given(traced)] == []


def test_every_other_answer_is_the_drivers_own(lookups):
    pairs = [(plain, traced) for plain, traced in zip(lookups.plain, lookups.traced)
             if not lookups.meant(plain)]
    assert {plain[-2] for plain, _ in pairs} == {"libcuda.so.1", None}
    assert [(plain, traced) for plain, traced in pairs if plain != traced] == []


def test_no_form_of_a_followed_function_goes_past_the_shim(lookups):
    found = [answer for answer in lookups.plain
             if answer[0] in lookups.names and answer[1] >= FIRST_WIDE_VERSION and answer[-1]]
    assert len(found) > 1000
    assert {name for answer in found if not lookups.meant(answer)
            for name in lookups.exports[answer[-1]] or [answer[0]]} == set()

"""Builds HIP programs against AMD's header, and runs them on the simulated runtime."""

from pathlib import Path

import pytest

from harness import ROOT, SIM, Workspace

SIM_HIP = SIM / "hip"
RUNTIME = SIM_HIP / "libamdhip64.so.7"
COPIES = [
    SIM_HIP / "copies" / name
    for name in ("libamdhip64-1a2b3c4d.so.7", "libamdhip64-5e6f7a8b.so.7", "libbundled.so")
]
FAMILIES = SIM / "bin/hip_families"
HEADER = Path("/usr/include/hip/hip_runtime_api.h")

# Up to HIP 6 each call replaces the last error. From HIP 7 on an error stays until it is read.
EACH_RULE_FOR_ERRORS = pytest.mark.parametrize(
    "rule", [{}, {"SIM_HIP_KEEPS_ERRORS": 1}], ids=["hip6", "hip7"]
)


class HipWorkspace(Workspace):
    def environment(self, preload=False, **variables):
        return super().environment(preload, **{"LD_LIBRARY_PATH": f"{SIM_HIP}:{SIM}", **variables})

    def build(self, name, source, *flags, runtime=RUNTIME):
        """The source's lines keep their numbers."""
        return self.compile(
            name,
            source,
            "-include",
            ROOT / "tests/sim/clients/hip_client.h",
            *flags,
            runtime,
            f"-Wl,-rpath,{runtime.parent}",
        )


def line_in(source, marker):
    (number,) = [n for n, line in enumerate(source.splitlines(), 1) if marker in line]
    return number

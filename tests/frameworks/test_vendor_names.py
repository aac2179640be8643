"""The vendors' functions that the advice names. They are checked against the imports of wheels that were
linked with the real libraries, and against the exports of the libraries that Debian has."""
import re
import subprocess

import pytest

from harness import ROOT, missing
from rig import FRAMEWORKS

# No framework uses these two, and Debian does not have the second.
NOT_CHECKED = {"cublasXtDestroy", "clblasTeardown"}
OPENCL_LIBRARIES = ["libclFFT.so.2", "libclblast.so.1"]


def known_names():
    needs = list(FRAMEWORKS.glob("*/needs.json"))
    if len(needs) < 2:
        missing("the frameworks that `make rig-frameworks` installs")
    text = "".join(path.read_text() for path in needs)
    for library in OPENCL_LIBRARIES:
        path = subprocess.check_output(["cc", f"-print-file-name={library}"], text=True).strip()
        text += subprocess.run(["nm", "-DC", "--defined-only", path], capture_output=True, text=True,
                               check=True).stdout
    return {name.removesuffix("_v2") for name in re.findall(r"[\w:]+", text)}


@pytest.mark.frameworks
def test_each_create_and_destroy_function_is_a_real_one():
    source = (ROOT / "analyzer/known/libraries.c").read_text().split("set_ups[] = {")[1].split("};")[0]
    rows = re.findall(r'\{"([^"]+)",\s+(?:"[^"]+"|NULL),\s+"[^"]+",\s+"(\w+)"', source)
    names = known_names()
    assert len(rows) == source.count("},")
    for patterns, destroy in rows:
        if destroy not in NOT_CHECKED:
            assert destroy in names
            for start in patterns.replace("^", "").split("|"):
                assert any(name.startswith(start) for name in names), start

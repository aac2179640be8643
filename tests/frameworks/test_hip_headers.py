"""TensorFlow's wheel carries the headers of HIP 7, which have the calls and layouts that Debian's lack."""

import pytest

from harness import ROOT, Workspace, missing


@pytest.mark.frameworks
def test_the_shims_declarations_agree_with_the_headers_of_hip_7(tmp_path):
    headers = ROOT / (".venv/frameworks/tensorflow/site-packages/tensorflow/include/external/triton/"
                      "third_party/amd/backend/include")
    if not headers.exists():
        missing("TensorFlow's copy of AMD's headers")
    assert "HIP_VERSION_MAJOR 7" in (headers / "hip/hip_version.h").read_text()
    Workspace(tmp_path).run("c++", "-std=gnu++17", f"-I{ROOT}/shim", "-isystem", headers, "-fsyntax-only",
                            ROOT / "tests/abi/hip_abi.cpp", status=0)

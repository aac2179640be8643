import pytest

pytest.register_assert_rewrite("harness")

from harness import ROOT, Workspace, missing  # noqa: E402
from hip_harness import HEADER, HipWorkspace  # noqa: E402


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def hip(tmp_path):
    if not HEADER.exists():
        missing("libamdhip64-dev")
    return HipWorkspace(tmp_path)


@pytest.fixture
def busy_driver(work):
    work.run("cc", "-O2", "-shared", "-fPIC", ROOT / "tests/e2e/clients/busy_driver.c", "-o", "libbusy.so",
             status=0)
    return work.path / "libbusy.so"

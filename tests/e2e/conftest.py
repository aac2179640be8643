import pytest

pytest.register_assert_rewrite("harness")

from harness import Workspace, missing  # noqa: E402
from hip_harness import HEADER, HipWorkspace  # noqa: E402


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def hip(tmp_path):
    if not HEADER.exists():
        missing("libamdhip64-dev")
    return HipWorkspace(tmp_path)

import pytest

pytest.register_assert_rewrite("harness", "rig")

from rig import Rig  # noqa: E402
from torch_runs import recorded, recordings  # noqa: E402, F401


@pytest.fixture
def rig(tmp_path):
    """The rig with the newest PyTorch. A module for another framework overrides this fixture."""
    return Rig(tmp_path)

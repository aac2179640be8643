"""A user's tests, for `pytest --gputrace`."""
import pytest

from driver import MIB, allocate, free

pytestmark = pytest.mark.gpu_limit_leaks("1 MiB")
kept = []


def test_frees():
    free(allocate(8 * MIB))


def test_keeps():
    kept.append(allocate(8 * MIB))

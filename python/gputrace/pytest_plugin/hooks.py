"""pytest.hookimpl for the type checker, since older releases of pluggy have no annotations."""
from typing import Callable, TypeVar

import pytest

Hook = TypeVar("Hook", bound=Callable[..., object])


def hookimpl(**options: bool) -> Callable[[Hook], Hook]:
    marker: Callable[..., Callable[[Hook], Hook]] = pytest.hookimpl
    return marker(**options)

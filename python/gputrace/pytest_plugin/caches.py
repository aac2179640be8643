"""Empties the caches of libraries whose idle blocks the trace cannot tell from those in use."""
from __future__ import annotations

import contextlib
import gc
import sys
from typing import Any, Iterator

_POOL_CLASSES = "MemoryPool", "SVMPool"


class Caches:
    """Numba's queue of frees, and PyOpenCL's pools."""

    def __init__(self) -> None:
        self._pools: list[Any] = []

    def empty(self) -> None:
        # A context that a test has broken must not take the session with it.
        with contextlib.suppress(Exception):
            _finish_numbas_frees()
        with contextlib.suppress(Exception):
            for pool in self._pools:
                pool.free_held()

    def find_pools(self) -> None:
        """PyOpenCL has no list of its pools. The search is as slow as a full collection."""
        pyopencl = sys.modules.get("pyopencl._cl")
        kinds = tuple(getattr(pyopencl, name) for name in _POOL_CLASSES if hasattr(pyopencl, name))
        if kinds:
            # A pool that only this list still holds is not found again.
            self._pools = []
            found = {id(value): value for value in _held_objects() if issubclass(type(value), kinds)}
            self._pools = list(found.values())


def _finish_numbas_frees() -> None:
    numba = sys.modules.get("numba.cuda.cudadrv.driver")
    for device in numba.driver.devices.values() if numba else ():
        if device.primary_context:
            device.primary_context.memory_manager.deallocations.clear()


def _held_objects() -> Iterator[object]:
    """The collector lists neither a pool nor a tuple or dict that only holds such objects."""
    holders = gc.get_objects()
    while holders:
        held = gc.get_referents(*holders)
        yield from held
        holders = [value for value in held if type(value) in (tuple, dict) and not gc.is_tracked(value)]

"""Lets go of what a finished test no longer needs, so that only its real leftovers are counted."""
from __future__ import annotations

import contextlib
import sys

import pytest


class PytestsReferences:
    """What pytest holds of one test for a little longer than the test needs, or until the session ends."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._function_fixtures: list[str] = []
        self._lent_instance: dict[str, object] = {}
        self._lent_attributes: set[str] = set()

    def note_function_fixture(self, name: str) -> None:
        self._function_fixtures.append(name)

    def note_wider_fixture(self, instance: object) -> None:
        """pytest 7 binds the fixture for setUpClass to the first test's instance, which so outlives it."""
        self._lent_instance = getattr(instance, "__dict__", {})
        self._lent_attributes = set(self._lent_instance)

    def drop(self) -> None:
        item = self._item
        arguments = getattr(item, "funcargs", None) or {}
        for name in self._function_fixtures:
            arguments.pop(name, None)
        for name in set(self._lent_instance) - self._lent_attributes:
            del self._lent_instance[name]
        if isinstance(item, pytest.Function) and item.cls is not None:
            # pytest makes the method and its instance anew if the test is run again.
            item.obj = None
            vars(item).pop("_instance", None)
        _drop_log_records(item)


def _drop_log_records(item: pytest.Item) -> None:
    """A record holds the arguments of its message. The text for the report is kept apart from it."""
    logging = item.config.pluginmanager.get_plugin("logging-plugin")
    for handler in "caplog_handler", "report_handler":
        getattr(getattr(logging, handler, None), "records", []).clear()
    key = getattr(sys.modules.get("_pytest.logging"), "caplog_records_key", None)
    for records in item.stash.get(key, {}).values() if key else ():
        records.clear()


def finish_deferred_frees() -> None:
    """Numba queues the frees of dead arrays, and makes them in batches."""
    numba = sys.modules.get("numba.cuda.cudadrv.driver")
    # A context that a test has broken must not take the session with it.
    with contextlib.suppress(Exception):
        for device in numba.driver.devices.values() if numba else ():
            if device.primary_context:
                device.primary_context.deallocations.clear()

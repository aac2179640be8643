"""Lets go of what pytest holds of a finished test, so that only the test's own leftovers are counted."""
from __future__ import annotations

import sys
import traceback

import pytest


class PytestsReferences:
    """What pytest holds of one test for a little longer than the test needs, or until the session ends."""

    def __init__(self, item: pytest.Item) -> None:
        self._item = item
        self._function_fixtures: list[str] = []
        self._instance: object = None
        self._first_attributes: set[str] = set()
        self._is_instance_lent = False

    def note_beginning(self) -> None:
        self._instance = getattr(self._item, "instance", None)
        self._first_attributes = set(getattr(self._instance, "__dict__", ()))

    def note_function_fixture(self, name: str) -> None:
        self._function_fixtures.append(name)

    def note_wider_fixture(self, request: pytest.FixtureRequest) -> None:
        """pytest 7 binds the fixture for setUpClass to the first test's instance, which so outlives it."""
        self._is_instance_lent |= request.instance is not None

    def drop(self) -> None:
        arguments = getattr(self._item, "funcargs", None) or {}
        for name in self._function_fixtures:
            arguments.pop(name, None)
        if self._instance is not None:
            self._drop_instance()
        _drop_log_records(self._item)

    def _drop_instance(self) -> None:
        # pytest makes the method and its instance anew if the test is run again.
        setattr(self._item, "obj", None)
        vars(self._item).pop("_instance", None)
        if self._is_instance_lent or self._does_a_caller_hold_instance():
            attributes = getattr(self._instance, "__dict__", {})
            for name in set(attributes) - self._first_attributes:
                del attributes[name]
        self._instance = None

    def _does_a_caller_hold_instance(self) -> bool:
        """A plugin that runs the tests itself may, as flaky does."""
        return any(value is self._instance
                   for frame, _ in traceback.walk_stack(None) for value in list(frame.f_locals.values()))


def _drop_log_records(item: pytest.Item) -> None:
    """A record holds the arguments of its message. The text for the report is kept apart from it."""
    logging = item.config.pluginmanager.get_plugin("logging-plugin")
    for handler in "caplog_handler", "report_handler":
        getattr(getattr(logging, handler, None), "records", []).clear()
    key = getattr(sys.modules.get("_pytest.logging"), "caplog_records_key", None)
    for records in item.stash.get(key, {}).values() if key else ():
        records.clear()

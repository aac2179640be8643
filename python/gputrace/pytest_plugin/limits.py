"""The limits of a test, from its markers or else from the suite's settings."""
from __future__ import annotations

import re
from fractions import Fraction
from typing import NamedTuple

import pytest

_SIZE = re.compile(r"\s*([0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})\s*(?:([kmgtp])i?)?b?\s*", re.I)
_EXPECTED = 'expected a size such as "512M" or "1.5 GiB", a whole number of bytes, or "unlimited"'


class Limit(NamedTuple):
    bytes: int
    origin: str  # The marker, option or setting that gave it.


class Limits(NamedTuple):
    memory: Limit | None
    leaks: Limit | None


def parse_size(value: object) -> int | None:
    """Reads a size as gputrace's commands do. It is None for "unlimited". Raises ValueError for a bad one."""
    text = str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
    if text.strip().lower() == "unlimited":
        return None
    match = _SIZE.fullmatch(text)
    if not match or ("." in match[1] and not match[2]):
        raise ValueError(_EXPECTED)
    shift = 10 * ("kmgtp".index(match[2].lower()) + 1) if match[2] else 0
    return int(Fraction(match[1]) * (1 << shift))


def limits_of_suite(config: pytest.Config) -> Limits:
    """Raises pytest.UsageError for a bad size."""
    return Limits(*(_suite_limit(config, name) for name in Limits._fields))


def limits_of_test(item: pytest.Item, suite: Limits) -> Limits:
    """Raises ValueError, with a message for the user, for a bad marker."""
    return Limits(*(_test_limit(item, name, default) for name, default in zip(Limits._fields, suite)))


def _suite_limit(config: pytest.Config, name: str) -> Limit | None:
    origin = f"--gputrace-limit-{name}"
    value = config.getoption(origin)
    if value is None:
        origin = f"gputrace_limit_{name}"
        try:
            value = config.getini(origin)
        except TypeError as error:
            raise pytest.UsageError(f"{error}; put the size in quotes") from None
        # An ini file leaves quotes and a comment in the value.
        value = re.split("[#;]", str(value))[0].strip().strip("\"'")
        if not value:
            return None
    try:
        size = parse_size(value)
    except ValueError as error:
        raise pytest.UsageError(f"{origin} is {value!r}: {error}") from None
    return None if size is None else Limit(size, origin)


def _test_limit(item: pytest.Item, name: str, default: Limit | None) -> Limit | None:
    marker = item.get_closest_marker(f"gpu_limit_{name}")
    if marker is None:
        return default
    values = [*marker.args, *marker.kwargs.values()]
    if len(values) != 1 or set(marker.kwargs) - {"limit"}:
        raise ValueError(f'{marker.name} takes one size, as in @pytest.mark.{marker.name}("24 MiB")')
    try:
        size = parse_size(values[0])
    except ValueError as error:
        raise ValueError(f"{marker.name}({values[0]!r}): {error}") from None
    return None if size is None else Limit(size, marker.name)

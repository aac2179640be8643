"""How the pytest plugin and the notebook extension write a size, and know an out-of-memory error."""
import re

_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]
_OUT_OF_MEMORY = re.compile(r"out.?of.?memory|RESOURCE.?EXHAUSTED|ALLOCATION_FAILURE|OUT_OF_RESOURCES", re.I)


def format_size(count: int) -> str:
    """Writes a size as gputrace's reports do."""
    value, unit = float(count), 0
    while value >= 1023.5 and unit + 1 < len(_UNITS):
        value, unit = value / 1024, unit + 1
    return f"{value:.0f} {_UNITS[unit]}" if value >= 99.95 else f"{value:.3g} {_UNITS[unit]}"


def is_out_of_memory(error: BaseException) -> bool:
    """Each library has an exception of its own for it, so this goes by the name and the message."""
    try:
        return bool(_OUT_OF_MEMORY.search(f"{type(error).__name__} {error}"))
    except Exception:
        # The user's own __str__ has failed.
        return False

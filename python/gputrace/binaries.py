"""Where gputrace's compiled parts are.

An installed package holds them in its own bin/ and lib/. A package that is imported from a checkout uses
those that `make` built, in the folder that BUILD names or else in build/.
"""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_CHECKOUT = _PACKAGE.parent.parent


def _is_in_checkout() -> bool:
    return (_CHECKOUT / "shim/shim.mk").is_file() and _PACKAGE.parent.name == "python"


def _existing(path: Path) -> Path:
    if path.is_file():
        return path
    remedy = f"Run `make` in {_CHECKOUT}" if _is_in_checkout() else "Install gputrace again"
    raise FileNotFoundError(f"{path} is missing. {remedy}.")


def _built(installed_folder: str, name: str) -> Path:
    if _is_in_checkout():
        return _existing(_CHECKOUT / (os.environ.get("BUILD") or "build") / name)
    return _existing(_PACKAGE / installed_folder / name)


def shim() -> Path:
    """The absolute path of libgputrace.so, for LD_PRELOAD. Raises FileNotFoundError if it is missing."""
    return _built("lib", "libgputrace.so")


def launcher() -> Path:
    """The absolute path of the `gputrace` command. Raises FileNotFoundError if it is missing."""
    return _built("bin", "gputrace")


def analyzer() -> Path:
    """The absolute path of the `gputrace-report` command. Raises FileNotFoundError if it is missing."""
    return _built("bin", "gputrace-report")


def include_folder() -> Path:
    """The folder that holds gputrace.h. Raises FileNotFoundError if the header is missing."""
    return _existing((_CHECKOUT if _is_in_checkout() else _PACKAGE) / "include/gputrace.h").parent

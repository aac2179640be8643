"""`pytest --gputrace`: limits on the GPU memory that each test takes and leaves. See doc/ranges.md.

pytest imports this module in every run. It only has the options, and imports the rest when they ask for it.
"""
from __future__ import annotations

from argparse import Namespace
from typing import Iterator

import pytest

from .hooks import hookimpl


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gputrace", "GPU memory")
    group.addoption("--gputrace", action="store_true", default=None,
                    help="measure each test's GPU memory, and apply the gpu_limit markers")
    group.addoption("--no-gputrace", action="store_false", dest="gputrace", default=None,
                    help="undo a --gputrace from addopts")
    for name, meaning in ("memory", "hold at once"), ("leaks", "leave behind"):
        help = f"the most GPU memory that a test without a gpu_limit_{name} marker may {meaning}"
        group.addoption(f"--gputrace-limit-{name}", metavar="SIZE", help=help + "; implies --gputrace")
        parser.addini(f"gputrace_limit_{name}", help + ", under --gputrace")
    group.addoption("--gputrace-top", metavar="N", type=int, default=5,
                    help="how many tests each list of the summary shows (default 5)")
    group.addoption("--gputrace-output", metavar="PATH",
                    help="keep the trace at PATH, for gputrace-report; implies --gputrace")


def _is_on(options: Namespace) -> bool:
    # pytest has not parsed our options yet while it loads the conftest.py that names this plugin.
    choice = getattr(options, "gputrace", False)
    if choice is not None:
        return bool(choice)
    implying = options.gputrace_limit_memory, options.gputrace_limit_leaks, options.gputrace_output
    return any(value is not None for value in implying)


@hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    """This is before pytest captures the output, and before a conftest.py can import a framework."""
    if _is_on(early_config.known_args_namespace):
        if not hasattr(pytest, "version_tuple"):
            raise pytest.UsageError(f"--gputrace needs pytest 7 or later, and this is {pytest.__version__}")
        from . import restart

        restart.replace_process(early_config, early_config.known_args_namespace)
    yield


@hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not _is_on(config.option):
        return None
    from . import restart

    return restart.run_in_child(config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu_limit_memory(limit): under --gputrace, fail if the test holds "
                            'more GPU memory at once than a size such as "24 MiB"')
    config.addinivalue_line("markers", "gpu_limit_leaks(limit): under --gputrace, fail if the test leaves "
                            'more GPU memory behind than a size such as "1 MiB"')
    if _is_on(config.option):
        from .measuring import Measuring
        from .summary import Summary

        config.pluginmanager.register(Measuring(config), "gputrace-measuring")
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(Summary(config), "gputrace-summary")

"""%gputrace"""
import html
import inspect
import itertools
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, List, NoReturn

from .. import _shim, binaries, mark
from . import advice, keepers, reruns, traces

STATUS_OF_ERROR = 2
PAGE_HEIGHT = 800
# After these reports the user wants to know who holds the memory now.
REPORTS_OF_HOLDERS = ("check", "leaks", "oom")
REPORTS_OF_THE_PAST = (*REPORTS_OF_HOLDERS, "thrash", "oversub", "misuse", "html", "ranges", "peak")

_report_numbers = itertools.count(1)


class Page:
    """The HTML report, in a frame from which its scripts cannot reach the notebook."""

    def __init__(self, document: str) -> None:
        self._document = document

    def _repr_html_(self) -> str:
        return (f'<div><iframe sandbox="allow-scripts" title="gputrace report" width="100%" '
                f'height="{PAGE_HEIGHT}" srcdoc="{html.escape(self._document)}"></iframe></div>')

    def __repr__(self) -> str:
        return "This front end cannot show a page. `%gputrace html -o report.html` saves it."


def refuse(reason: str) -> NoReturn:
    """IPython shows this error without a traceback, and it does not replace the user's last one."""
    from IPython.core.error import UsageError

    raise UsageError(reason)


def has_option(options: List[str], *names: str) -> bool:
    return any(option.split("=")[0] in names for option in options)


def run_analyzer(*arguments: str) -> bytes:
    """Returns what the analyzer printed. Its messages go to stderr."""
    try:
        done = subprocess.run([binaries.analyzer(), *arguments], stdin=subprocess.DEVNULL,
                              capture_output=True)
    except OSError as error:
        refuse(f"cannot run gputrace-report: {error}")
    messages = done.stderr.decode(errors="replace")
    if done.returncode == STATUS_OF_ERROR or done.returncode < 0:
        refuse(messages.strip() or f"gputrace-report died of signal {-done.returncode}")
    sys.stderr.write(messages)
    return done.stdout


def find_piles(subject: List[str]) -> List[reruns.Pile]:
    rows = reruns.candidates(json.loads(run_analyzer("ranges", "--format", "json", *subject)))
    return reruns.piles(rows, json.loads(run_analyzer("leaks", "--format", "json", *subject))) if rows else []


class Magic:
    """The line magic of one shell."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def run(self, line: str) -> None:
        """Reports on this kernel's GPU memory so far.

        %gputrace                     every detector, and what IPython itself keeps
        %gputrace ranges              each cell's runs, its peak and what it left behind
        %gputrace html                the page with the timeline; with -o FILE it is saved instead
        %gputrace COMMAND [OPTION...] any other report, such as peak or oom; --help lists them
        %gputrace release             lets go of the outputs and the last error that keep device memory
        %gputrace trace               the path of the trace
        """
        try:
            words = [os.path.expanduser(word) for word in shlex.split(line, comments=True)]
        except ValueError as error:
            refuse(f"cannot read the arguments: {error}")
        if words in (["--help"], ["-h"], ["help"]):
            self._help()
            return
        has_command = bool(words) and not words[0].startswith("-")
        command, options = (words[0], words[1:]) if has_command else ("check", words)
        if command in ("release", "trace") and options:
            refuse(f"%gputrace {command} takes no arguments")
        if command == "release":
            self._release()
        elif command == "trace":
            print(self._trace())
        else:
            self._report(command, options)

    def _help(self) -> None:
        print(inspect.getdoc(self.run), end="\n\n")
        print(run_analyzer("--help").decode(), end="")

    def _trace(self) -> Path:
        shim = _shim.functions()
        if not shim:
            refuse(advice.how_to_get_the_shim(self._shell))
        return shim.trace() or refuse("the shim could not begin a trace; the kernel's log says why")

    def _subject(self, command: str, options: List[str]) -> List[str]:
        """The arguments that say which part of which trace to read, where the user has not."""
        arguments = [str(self._trace())]
        # Beside a trace that is not a kernel's own there may be those of the server's other kernels.
        if not traces.is_of_one_kernel(self._trace()) and not has_option(options, "--pid"):
            arguments += ["--pid", str(os.getpid())]
        # A process that still runs gets a warning and no verdict, but its past is whole.
        if command in REPORTS_OF_THE_PAST and not has_option(options, "--at"):
            moment = f"%gputrace {next(_report_numbers)}"
            mark(moment)
            arguments += ["--at", moment]
        return arguments

    def _report(self, command: str, options: List[str]) -> None:
        subject = self._subject(command, options)
        output = run_analyzer(command, *options, *subject)
        if command == "html" and output and not has_option(options, "--help"):
            from IPython.display import display

            display(Page(output.decode(errors="replace")))  # type: ignore[no-untyped-call]
            return
        if b"\0" in output or output.startswith(b"\x1f\x8b"):
            refuse("this output is no text; save it with -o FILE")
        print(output.decode(errors="replace"), end="")
        if command in REPORTS_OF_HOLDERS and not options:
            piles, kept = find_piles(subject), keepers.find(self._shell)
            for line in advice.about_piles(piles) + advice.about_keepers(kept):
                print(line)

    def _release(self) -> None:
        kept = keepers.find(self._shell)
        lines = advice.list_of(kept)
        keepers.release(self._shell, kept)
        print("\n".join(["Let go of:", *lines]) if lines else "Found no output or error that keeps memory.")

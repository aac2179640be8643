"""Makes each cell a range, and tells the trace which cell each of IPython's made-up files stands for."""
import itertools
import linecache
import os
import re
import threading
from typing import Any, Dict, NamedTuple, Optional

from .._shim import Functions, encode

ONLY_A_REPORT = re.compile(r"\s*%gputrace\b.*\s*")


class Run(NamedTuple):
    """A cell that is running."""

    request: Any  # IPython's ExecutionInfo
    number: int
    first_number: int
    range_id: int


def text_as_numbered(typed: str, compiled: str) -> str:
    """Returns the text whose lines a traceback counts: what was typed, unless IPython has joined lines."""
    lines = list(itertools.dropwhile(lambda line: not line.strip(), typed.split("\n")))
    text = "\n".join(lines).rstrip()
    is_cell_magic = text.lstrip().startswith("%%")
    return text if is_cell_magic or text.count("\n") == compiled.rstrip().count("\n") else compiled


class Cells:
    """A cell is known by its text and named after its first run, so that all its runs add up."""

    def __init__(self, shell: Any, shim: Functions) -> None:
        self._shell = shell
        self._shim = shim
        self._numbers: Dict[str, int] = {}
        # A kernel's subshells run cells side by side, each on a thread of its own.
        self._requests: Dict[int, Any] = {}
        self._runs: Dict[int, Run] = {}

    def follow(self) -> None:
        """No event gives a cell's file, so this also steps in where IPython makes up its name."""
        self._describe_earlier_cells()
        self._name_file = self._shell.compile.cache
        self._shell.compile.cache = self._compiling
        self._shell.events.register("pre_run_cell", self._requested)
        self._shell.events.register("post_run_cell", self._finished)

    def stop_following(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._requested)
        self._shell.events.unregister("post_run_cell", self._finished)
        if self._shell.compile.cache == self._compiling:
            self._shell.compile.cache = self._name_file
        self._requests.clear()
        for thread in list(self._runs):
            self._end_run(thread)

    def _describe_earlier_cells(self) -> None:
        """Their functions and their blocks are still there, though it is too late for their ranges."""
        for file, count in list(getattr(self._shell.compile, "_filename_map", {}).items()):
            text = "".join(linecache.getlines(file)).rstrip()
            self._describe(file, self._numbers.setdefault(text, count), count, text)

    def _describe(self, file: str, number: int, count: int, text: str) -> None:
        # A debugger sets this variable to give many cells one file.
        if file != os.environ.get("IPYKERNEL_CELL_NAME"):
            self._shim.notebook_cell(encode(file), number, count, encode(text))

    def _requested(self, request: Any) -> None:
        """What is kept out of the history has no number: a front end's own code, or a cell magic's body."""
        if not request.store_history:
            return
        self._end_run(threading.get_ident())
        if not ONLY_A_REPORT.fullmatch(request.raw_cell):
            self._requests[threading.get_ident()] = request

    def _compiling(self, transformed_code: str, number: int = 0, raw_code: Optional[str] = None) -> str:
        file: str = self._name_file(transformed_code, number, raw_code=raw_code)
        text = text_as_numbered(raw_code or transformed_code, transformed_code)
        thread = threading.get_ident()
        request, outer = self._requests.pop(thread, None), self._runs.get(thread)
        if request:
            first = self._numbers.setdefault(text, number)
            self._describe(file, first, number, text)
            self._runs[thread] = Run(request, number, first, self._shim.range_start(encode(f"cell {first}")))
        elif outer and outer.request.raw_cell.rstrip().endswith(text):
            # A magic such as %%capture runs its body as a cell inside the cell.
            self._describe(file, outer.first_number, outer.number, text)
        return file

    def _finished(self, result: Any) -> None:
        """The result is None if the cell was cancelled."""
        thread = threading.get_ident()
        self._requests.pop(thread, None)
        if thread in self._runs and (result is None or result.info is self._runs[thread].request):
            self._end_run(thread)

    def _end_run(self, thread: int) -> None:
        run = self._runs.pop(thread, None)
        if run:
            self._shim.range_end(run.range_id)

"""What the extension says of its own accord."""
import shlex
import sys
from typing import Any, List

from .._words import format_size, is_out_of_memory
from .keepers import Kept
from .reachable import Block
from .reruns import Pile

MOST_OUTPUTS_NAMED = 5


def how_to_get_the_shim(shell: Any) -> str:
    """The shim has to be there before the process loads a GPU library, so no cell can load it."""
    python = shlex.quote(sys.executable)
    trouble = "gputrace: nothing is recorded, because this process was started without the shim."
    if not hasattr(shell, "kernel"):
        return f"{trouble}\nStart IPython with it:\n    gputrace run -- {python} -m IPython"
    return (f"{trouble}\nRun this once in a cell:\n    !{python} -m gputrace.notebook install\n"
            "Then reload the page, and change to the kernel with \"gputrace\" in its name.")


def after_cell(result: Any) -> None:
    """Points to the report when a cell has run out of memory."""
    error = getattr(result, "error_in_exec", None)
    if error is not None and is_out_of_memory(error):
        print("gputrace: `%gputrace` shows who held the memory. This error keeps the variables of the "
              "functions in its traceback, so run `%gputrace release` before you try again.", file=sys.stderr)


def _amount(blocks: List[Block]) -> str:
    has_graph = any(block.has_graph for block in blocks)
    return format_size(sum(block.size for block in blocks)) + (" and an autograd graph" if has_graph else "")


def list_of(kept: Kept) -> List[str]:
    """A line for each keeper, with the largest outputs first."""
    outputs = sorted(kept.by_output.items(), key=lambda entry: -sum(block.size for block in entry[1]))
    lines = [f"  Out[{number}]: {_amount(blocks)}" for number, blocks in outputs[:MOST_OUTPUTS_NAMED]]
    others = outputs[MOST_OUTPUTS_NAMED:]
    if others:
        noun = "output" if len(others) == 1 else "outputs"
        lines.append(f"  {len(others)} more {noun}: {_amount([b for _, blocks in others for b in blocks])}")
    if kept.by_error:
        lines.append(f"  the last error's traceback: {_amount(kept.by_error)}")
    return lines


def about_piles(piles: List[Pile]) -> List[str]:
    """The lines that follow a report, if some cell's runs pile up."""
    if not piles:
        return []
    return ["", "Running these cells again has added to what their earlier runs left:",
            *(f"  {cell}: {format_size(size)} is still held from {runs} runs" for cell, runs, size in piles),
            "If a cell adds to a list or a dict that another cell made, make that in the same cell."]


def about_keepers(kept: Kept) -> List[str]:
    """The lines that follow a report, if IPython itself keeps memory."""
    if not kept.by_output and not kept.by_error:
        return []
    lines = ["", "IPython keeps device memory that none of your variables holds:", *list_of(kept),
             "`%gputrace release` lets go of it."]
    if kept.by_output:
        lines.append("Out[n] keeps the value of each cell's last line. A value that you print() is not kept.")
    return lines

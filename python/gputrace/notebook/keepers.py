"""The two places where IPython keeps device memory behind the user's back: outputs, and the last error."""
import gc
import re
import sys
import traceback
from typing import Any, Dict, List, NamedTuple

from .reachable import Block, Search

OUTPUT_NAME = re.compile(r"_{1,3}|_\d+")
LAST_ERROR = ("last_type", "last_value", "last_traceback", "last_exc")


class Kept(NamedTuple):
    """The blocks that none of the user's variables holds."""

    by_output: Dict[int, List[Block]]
    by_error: List[Block]


def _outputs(shell: Any) -> Dict[int, object]:
    return dict(shell.user_ns.get("_oh", {}))


def _is_name_of_output(name: object, value: object, outputs: Dict[int, object]) -> bool:
    return bool(OUTPUT_NAME.fullmatch(str(name))) and any(value is output for output in outputs.values())


def find(shell: Any) -> Kept:
    """Finds nothing if the variables lead to more objects than can be visited in a moment."""
    outputs = _outputs(shell)
    search = Search([shell.user_ns, shell.user_ns_hidden, shell.user_ns.get("_oh")])
    search.new_blocks(value for name, value in list(shell.user_ns.items())
                      if not _is_name_of_output(name, value, outputs))
    by_output = {number: search.new_blocks([output]) for number, output in outputs.items()}
    by_error = search.new_blocks(getattr(sys, name, None) for name in LAST_ERROR)
    if search.gave_up:
        return Kept({}, [])
    return Kept({number: blocks for number, blocks in by_output.items() if blocks}, by_error)


def _forget_outputs(shell: Any, numbers: List[int]) -> None:
    outputs = _outputs(shell)
    # One object may be the output of several cells.
    unwanted = {id(outputs[number]) for number in numbers}
    for number, output in outputs.items():
        if id(output) in unwanted:
            del shell.user_ns["_oh"][number]
    for namespace in shell.user_ns, shell.user_ns_hidden:
        for name, value in list(namespace.items()):
            if id(value) in unwanted and OUTPUT_NAME.fullmatch(str(name)):
                del namespace[name]
    for name in "_", "__", "___":
        if id(getattr(shell.displayhook, name)) in unwanted:
            setattr(shell.displayhook, name, "")


def _forget_error(shell: Any) -> None:
    error = getattr(sys, "last_value", None)
    if error:
        traceback.clear_frames(error.__traceback__)
        error.__traceback__ = error.__context__ = error.__cause__ = None
    for name in LAST_ERROR:
        vars(sys).pop(name, None)
    shell.InteractiveTB.tb = None


def release(shell: Any, kept: Kept) -> None:
    """Drops the outputs in `kept`, and the last error if that holds any memory. Other outputs stay."""
    _forget_outputs(shell, list(kept.by_output))
    if kept.by_error:
        _forget_error(shell)
    shell.last_execution_result = None
    gc.collect()

"""gputrace in IPython and Jupyter: `%load_ext gputrace` makes each cell a range, and adds `%gputrace`.

`python -m gputrace.notebook install` registers a kernel that has the shim and this extension loaded.
"""
import sys
from typing import Any, Dict

from .. import _shim
from . import advice
from .cells import Cells
from .magic import Magic

_cells_of_shell: Dict[Any, Cells] = {}


def load_ipython_extension(shell: Any) -> None:
    """Adds the magic, and follows the cells if the shim is loaded. Otherwise it says how to get the shim."""
    shell.register_magic_function(Magic(shell).run, "line", "gputrace")
    shim = _shim.functions()
    if not shim:
        print(advice.how_to_get_the_shim(shell), file=sys.stderr)
        return
    if shell not in _cells_of_shell:
        _cells_of_shell[shell] = Cells(shell, shim)
    _cells_of_shell[shell].follow()
    shell.events.register("post_run_cell", advice.after_cell)


def unload_ipython_extension(shell: Any) -> None:
    """Undoes `load_ipython_extension`. The shim goes on recording, and cells keep their numbers."""
    shell.magics_manager.magics["line"].pop("gputrace", None)
    if shell in _cells_of_shell:
        _cells_of_shell[shell].stop_following()
        shell.events.unregister("post_run_cell", advice.after_cell)

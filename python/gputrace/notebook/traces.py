"""Where kernels keep their traces. Each start of a kernel gets a folder, named for its time, host and pid."""
import os
import re
import shutil
import socket
import time
from pathlib import Path
from typing import List

KEPT_KERNELS = 20
TRACE_NAME = "trace.bin"
FOLDER_NAME = re.compile(r"kernel-\d{8}T\d{6}Z-(?P<host>.*)-(?P<pid>\d+)")


def default_home() -> Path:
    """The user's own folder for such things, far from their notebooks."""
    state = os.environ.get("XDG_STATE_HOME", "")
    return (Path(state) if os.path.isabs(state) else Path.home() / ".local/state") / "gputrace/kernels"


def new_trace(home: Path) -> Path:
    """Makes a folder for this process in `home`, and returns the path for its trace."""
    began = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    folder = home / f"kernel-{began}-{socket.gethostname()}-{os.getpid()}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / TRACE_NAME


def is_of_one_kernel(trace: Path) -> bool:
    """Whether the trace lies where only one kernel and its children record."""
    return bool(FOLDER_NAME.fullmatch(trace.parent.name))


def folders_in(home: Path) -> List[Path]:
    """The kernels' folders, oldest first."""
    return sorted(folder for folder in home.glob("kernel-*") if FOLDER_NAME.fullmatch(folder.name))


def _has_ended(folder: Path) -> bool:
    """A home may be shared by many machines, and nothing is known of the others' processes."""
    name = FOLDER_NAME.fullmatch(folder.name)
    return bool(name and name["host"] == socket.gethostname() and not os.path.exists(f"/proc/{name['pid']}"))


def remove_old(home: Path) -> None:
    """Removes the folders of the kernels that have ended, all but the newest."""
    for folder in [folder for folder in folders_in(home) if _has_ended(folder)][:-KEPT_KERNELS]:
        shutil.rmtree(folder, ignore_errors=True)

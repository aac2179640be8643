"""Registers and starts a Jupyter kernel that has the shim and the extension loaded."""
import json
import os
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, Dict, List, NoReturn, Optional

from .. import binaries, is_tracing
from . import traces


def _environment_for_imports() -> Dict[str, str]:
    """A package that is not installed, as in a checkout, must be found by the kernel too."""
    folder = Path(__file__).resolve().parents[2]
    if folder.name in ("site-packages", "dist-packages") or folder == Path(sysconfig.get_path("purelib")):
        return {}
    build = {"BUILD": os.environ["BUILD"]} if "BUILD" in os.environ else {}
    return {"PYTHONPATH": f"{folder}:${{PYTHONPATH}}", **build}


def specification(display_name: str, home: Optional[Path]) -> Dict[str, Any]:
    """The content of kernel.json: ipykernel's own, but for the way in which it starts."""
    from ipykernel.kernelspec import get_kernel_dict

    place = ["--traces", str(home.resolve())] if home else []
    return {**get_kernel_dict(),
            "argv": [sys.executable, "-m", __package__, "start", *place, "-f", "{connection_file}"],
            "display_name": display_name, "env": _environment_for_imports()}


def install(name: str, display_name: str, prefix: Optional[str], home: Optional[Path]) -> str:
    """Registers the kernel for this user, or else below `prefix`. Returns the folder of its specification."""
    from jupyter_client.kernelspec import KernelSpecManager

    binaries.shim()
    with tempfile.TemporaryDirectory() as scratch:
        # The scratch folder's own permissions would keep other users from a kernel below a prefix.
        folder = Path(scratch, "kernel")
        folder.mkdir()
        (folder / "kernel.json").write_text(json.dumps(specification(display_name, home), indent=1))
        return str(KernelSpecManager().install_kernel_spec(str(folder), name, user=not prefix, prefix=prefix))


def _new_trace(home: Optional[Path]) -> Path:
    """Traces in a folder that the user chose are never removed."""
    try:
        if not home:
            traces.remove_old(traces.default_home())
        return traces.new_trace(home or traces.default_home())
    except OSError as error:
        # A kernel that does not start would tell its user nothing.
        print(f"gputrace: {error}; recording to a temporary folder instead", file=sys.stderr, flush=True)
        return traces.new_trace(Path(tempfile.mkdtemp(prefix="gputrace-")))


def _environment_for_preload(shim: Path) -> Dict[str, str]:
    """LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not."""
    additions = {"LD_PRELOAD": str(shim)}
    if " " in str(shim):
        additions = {"LD_PRELOAD": shim.name, "LD_LIBRARY_PATH": str(shim.parent)}
    return {name: f"{os.environ.get(name, '')}:{value}".lstrip(":") for name, value in additions.items()}


def _environment_for_recording(home: Optional[Path]) -> Dict[str, str]:
    """Under `gputrace run`, as in CI, the kernel belongs to that run and records where it says."""
    if is_tracing():
        return {}
    environment = _environment_for_preload(binaries.shim())
    if home or not os.environ.get("GPUTRACE_OUTPUT"):
        environment["GPUTRACE_OUTPUT"] = str(_new_trace(home)).replace("%", "%%")
    return environment


def start(home: Optional[Path], arguments: List[str]) -> NoReturn:
    """Becomes ipykernel. It keeps this pid, so Jupyter can interrupt and stop it as it does any other."""
    environment = {**os.environ, **_environment_for_recording(home)}
    # As in ipykernel's own specification: its debugger cannot stop in frozen modules.
    os.execve(sys.executable, [sys.executable, "-Xfrozen_modules=off", "-m", "ipykernel_launcher", *arguments,
                               "--IPKernelApp.extra_extensions=gputrace"], environment)

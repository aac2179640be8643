"""Runs cells in a real ipykernel, as a notebook's front end does. The two talk over Unix sockets."""
import contextlib
import json
import re
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, PYTHON, ROOT, missing

PATIENCE = 300


class Output(NamedTuple):
    number: int
    stdout: str
    stderr: str
    pages: list
    error: str


def variables_of(work):
    """The checkout's package, and a home of the workspace's own."""
    return {"PYTHONPATH": ROOT / "python", "BUILD": BUILD, "HOME": work.path / "home", "XDG_STATE_HOME": None,
            "XDG_DATA_HOME": None, "JUPYTER_DATA_DIR": None, "IPYTHONDIR": None,
            "PYTHONDONTWRITEBYTECODE": 1}


def command(work, *arguments, status=0, **variables):
    return work.run(PYTHON, "-m", "gputrace.notebook", *arguments, status=status,
                    **{**variables_of(work), **variables})


def recorded_traces(work, *arguments):
    return [Path(line) for line in command(work, "traces", *arguments).stdout.splitlines()]


class Kernel:
    def __init__(self, manager):
        self.manager = manager
        self.client = manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)

    def run(self, code, fails=False, **options):
        messages = []
        reply = self.client.execute_interactive(textwrap.dedent(code).strip("\n"), timeout=PATIENCE,
                                                output_hook=messages.append, **options)["content"]
        contents = [message["content"] for message in messages]
        stdout, stderr = ("".join(part["text"] for part in contents if part.get("name") == name)
                          for name in ("stdout", "stderr"))
        assert (reply["status"] != "ok") == fails, (reply, stdout, stderr)
        pages = [part["data"]["text/html"] for part in contents if "text/html" in part.get("data", {})]
        return Output(reply["execution_count"], stdout, stderr, pages, reply.get("ename"))

    def json(self, report):
        return json.loads(self.run(f"%gputrace {report} --format json").stdout)

    def restart(self):
        self.client.stop_channels()
        self.manager.restart_kernel()
        self.__init__(self.manager)

    def shut_down(self):
        """As a server does, but it never turns to signals because the kernel is slow."""
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel()


@contextlib.contextmanager
def started(work, *install_options, is_plain=False, before=(), **variables):
    """Registers gputrace's kernel, or else a plain one, and starts it in the folder `notebooks`."""
    try:
        from jupyter_client import KernelManager
        from jupyter_client.kernelspec import KernelSpecManager
    except ImportError:
        missing("jupyter_client")
    if is_plain:
        work.run(PYTHON, "-m", "ipykernel", "install", "--user", "--name", "plain", status=0,
                 **variables_of(work))
    else:
        command(work, "install", *install_options)
    (work.path / "notebooks").mkdir(exist_ok=True)
    specifications = KernelSpecManager(kernel_dirs=[str(work.path / "home/.local/share/jupyter/kernels")])
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as sockets:
        manager = KernelManager(kernel_name="plain" if is_plain else "gputrace", transport="ipc",
                                ip=f"{sockets}/kernel", connection_file=f"{sockets}/kernel.json",
                                kernel_spec_manager=specifications, shutdown_wait_time=2 * PATIENCE)
        manager.kernel_spec.argv[:0] = map(str, before)
        manager.start_kernel(cwd=work.path / "notebooks",
                             env=work.environment(**{**variables_of(work), **variables}))
        kernel = None
        try:
            kernel = Kernel(manager)
            yield kernel
        finally:
            kernel.shut_down() if kernel else manager.shutdown_kernel(now=True)


def cell_lines(finding):
    """The user's frames as (cell, line)."""
    return [(int(re.fullmatch(r"cell (\d+)", frame["file"])[1]), frame["line"])
            for frame in finding["stack"] if frame["user"]]

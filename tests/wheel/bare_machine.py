"""A machine that has only glibc and Python: a root folder of its own, in a private mount namespace."""
import shutil
from pathlib import Path

from harness import BUILD, Workspace, need

OLD_SYSROOT = BUILD / "wheel/conda/x86_64-conda-linux-gnu/sysroot"
# `enter ROOT FOLDER... -- COMMAND...` shows each folder at its usual path, and nothing else of this machine.
ENTER = """root=$0
    while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --rbind "$1" "$root$1"; shift; done; shift
    exec unshare --root="$root" --wd="$PWD" "$@" """


def copy_old_glibc(root):
    shutil.copytree(OLD_SYSROOT / "lib64", root / "lib64", symlinks=True)


def copy_system_glibc(root):
    for name in Workspace(root).run(need("dpkg"), "--listfiles", "libc6", status=0).stdout.splitlines():
        if ".so" in name and "gconv" not in name and Path(name).is_file():
            (root / name[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, root / name[1:])


class BareMachine(Workspace):
    """Runs each command inside `root`, where `visible` are the only folders of the real machine."""

    def __init__(self, path, root, visible, venv):
        super().__init__(path)
        self.venv = venv
        self.entry = [need("unshare"), "--map-root-user", "--mount", "sh", "-ec", ENTER, root,
                      "/proc", "/dev", path, *visible, "--"]

    def environment(self, preload=False, **variables):
        # The system's folders are for the commands that enter the root. Inside it they do not exist.
        given = {"PATH": f"{self.venv}/bin:/usr/bin:/bin", "HOME": self.path, **variables}
        return {name: str(value) for name, value in given.items() if value is not None}

    def run(self, *command, **options):
        return super().run(*self.entry, *command, **options)

    def report(self, command, *arguments, trace="trace.bin", **options):
        return self.run("gputrace-report", command, *arguments, trace, **options)

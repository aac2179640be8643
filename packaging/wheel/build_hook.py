"""Hatchling's hook, which compiles gputrace and puts the results into the wheel.

`make wheel` has linked the binaries already, and names their folder in GPUTRACE_WHEEL_BINARIES. Under
`pip install` they are built here, and use this machine's libraries.
"""

from __future__ import annotations

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, Iterator

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# By pkg-config's name, with the Debian package of each.
LIBRARIES = {
    "glib-2.0": "libglib2.0-dev",
    "libcjson": "libcjson-dev",
    "libdw": "libdw-dev",
    "libelf": "libelf-dev",
    "libxxhash": "libxxhash-dev",
    "libzstd": "libzstd-dev",
    "ncursesw": "libncurses-dev",
    "zlib": "zlib1g-dev",
}
# These have no pkg-config file, so the compiler is asked for them.
LINKED_FILES = {"libzstd.a": "libzstd-dev", "libiberty.a": "libiberty-dev", "libstdc++.so": "g++"}
HEADERS = {"stdio.h": "libc6-dev", "CL/cl_ext.h": "opencl-c-headers"}
D3_FILES = {"D3_SCRIPT": "/usr/share/javascript/d3/d3.min.js",
            "D3_LICENCE": "/usr/share/doc/libjs-d3/copyright"}


def missing_parts() -> Iterator[tuple[str, str]]:
    """Everything that the build needs and this machine lacks, each with its Debian package."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    flags = shlex.split(os.environ.get("CPPFLAGS", ""))
    pkg_config = shlex.split(os.environ.get("PKG_CONFIG") or "pkg-config")
    tools = {"make": "make", "strip": "binutils", compiler[0]: "gcc", pkg_config[0]: "pkg-config"}
    absent = [tool for tool in tools if not shutil.which(tool)]
    for tool in absent:
        yield f"the program {tool}", tools[tool]
    for name, package in LIBRARIES.items():
        if pkg_config[0] in absent or subprocess.run([*pkg_config, "--exists", name]).returncode:
            yield f"the development files of {name}", package
    for name, package in LINKED_FILES.items():
        question = [*compiler, f"-print-file-name={name}"]
        if compiler[0] in absent or not subprocess.check_output(question).startswith(b"/"):
            yield f"the library {name}", package
    for name, package in HEADERS.items():
        question = [*compiler, *flags, "-E", "-include", name, "-xc", "-"]
        if compiler[0] in absent or subprocess.run(question, input=b"", capture_output=True).returncode:
            yield f"the header {name}", package
    for variable, default in D3_FILES.items():
        path = os.environ.get(variable, default)
        if not Path(path).is_file():
            yield f"{path}, of D3 version 3 ({variable} gives another path)", "libjs-d3"


def check_machine() -> None:
    """Stops with a list of what is missing, which is easier to act on than a compiler's first error."""
    if sys.platform != "linux" or platform.libc_ver()[0] != "glibc":
        sys.exit("gputrace only runs on Linux with glibc.")
    missing = list(missing_parts())
    if missing:
        packages = " ".join(sorted({package for _, package in missing}))
        sys.exit("gputrace cannot be built from source here. This machine lacks:\n"
                 + "".join(f"  {what}\n" for what, _ in missing)
                 + f"On Debian or Ubuntu, run: sudo apt install {packages}\n"
                 "A wheel of gputrace needs none of these. See doc/install.md.")


class CompiledParts(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # No extension module is inside, so the wheel suits every Python 3.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
        self.scratch = tempfile.TemporaryDirectory()
        binaries = Path(os.environ.get("GPUTRACE_WHEEL_BINARIES") or self.compile())
        # An editable install imports from the checkout, and so uses its build folder.
        if version == "editable":
            return
        stage = self.stage(binaries)
        for folder in stage / "bin", stage / "lib", stage / "include":
            build_data["force_include"][str(folder)] = f"gputrace/{folder.name}"
        for folder in binaries / "libraries", binaries / "terminfo":
            if folder.is_dir():
                build_data["force_include"][str(folder)] = f"gputrace/{folder.name}"
        build_data["shared_data"][str(stage / "share")] = "share"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def compile(self) -> Path:
        """Returns the build folder."""
        check_machine()
        build = os.environ.get("BUILD") or "build"
        jobs = len(os.sched_getaffinity(0))
        command = ["make", "-s", f"-j{jobs}", f"BUILD={build}", "all", "mention-attach"]
        if subprocess.run(command, cwd=self.root).returncode:
            sys.exit("gputrace did not compile; the errors are above.")
        return Path(self.root, build)

    def stage(self, binaries: Path) -> Path:
        """Returns a folder with what `make install` would install, stripped."""
        stage = Path(self.scratch.name)
        variables = {"GPUTRACE_BUILD": str(binaries), "GPUTRACE_VERSION": self.metadata.version,
                     "DESTDIR": str(stage), "PREFIX": "/", "LIBDIR": "/lib"}
        subprocess.run(["sh", "packaging/install.sh", "install"], cwd=self.root,
                       env={**os.environ, **variables}, check=True)
        # Its paths would be wrong wherever pip put it.
        shutil.rmtree(stage / "lib/pkgconfig")
        compiled = [*stage.glob("bin/*"), *stage.glob("lib/*.so")]
        subprocess.run(["strip", "--strip-unneeded", *compiled], check=True)
        return stage

"""Has auditwheel put a wheel's libraries into it, and then adds their licences. For `make wheel`."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from licences import add_licences

TOOLS = Path(sys.executable).parent


def run(*command: str | Path, **variables: str) -> None:
    """Runs a tool of this virtual environment, and shows its output only if it fails."""
    path = f"{TOOLS}:{os.environ['PATH']}"
    result = subprocess.run([sys.executable, "-m", *command], env={**os.environ, "PATH": path, **variables},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        sys.exit(f"{result.stdout}{command[0]} failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conda", type=Path, help="a conda prefix whose libraries come before the system's")
    parser.add_argument("--platform", default="auto", help="the manylinux tag that the wheel must meet")
    parser.add_argument("wheel", type=Path)
    parser.add_argument("output", type=Path, help="the folder for the finished wheel")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        libraries = str(options.conda / "lib") if options.conda else ""
        run("auditwheel", "repair", "--plat", options.platform, "--zip-compression-level", "0",
            "--wheel-dir", scratch, options.wheel, AUDITWHEEL_LD_LIBRARY_PATH=libraries, LD_LIBRARY_PATH="")
        [repaired] = scratch.glob("*.whl")
        run("wheel", "unpack", "--dest", scratch / "unpacked", repaired)
        [contents] = (scratch / "unpacked").iterdir()
        add_licences(contents, options.conda)
        options.output.mkdir(parents=True, exist_ok=True)
        run("wheel", "pack", "--dest-dir", options.output, contents)
    print(options.output / repaired.name)


if __name__ == "__main__":
    main()

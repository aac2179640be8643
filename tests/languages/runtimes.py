"""Finds the installed Pythons and JDKs, and builds the programs in this folder. For tests and benchmarks."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
OLDEST_PYTHON, NEWEST_PYTHON = 8, 14
OLDEST_FREE_THREADED = 13
SUPPORTED_RELEASES = [*(f"3.{minor}" for minor in range(OLDEST_PYTHON, NEWEST_PYTHON + 1)),
                      *(f"3.{minor}t" for minor in range(OLDEST_FREE_THREADED, NEWEST_PYTHON + 1))]
OLDEST_JAVA = 17
JNA = Path(os.environ.get("JNA_JAR", "/usr/share/java/jna.jar"))

DESCRIBE = """
import ctypes, json, sys, sysconfig
print(json.dumps([sys.version_info[:2], sys.implementation.name, sysconfig.get_config_vars()], default=str))
"""


class Python(NamedTuple):
    path: Path
    minor: int
    settings: dict

    @property
    def name(self):
        return f"{self.release}-{'shared' if self.is_shared else 'static'}"

    @property
    def release(self):
        """Such as 3.12, or 3.14t for a free-threaded build."""
        return f"3.{self.minor}{'t' if self.settings.get('Py_GIL_DISABLED') else ''}"

    @property
    def is_shared(self):
        """Debian configures a shared library, yet links its executable statically."""
        return self.path.stat().st_size < 1 << 20

    @property
    def is_supported(self):
        return self.release in SUPPORTED_RELEASES


class Jdk(NamedTuple):
    home: Path
    release: int

    @property
    def name(self):
        return f"jdk{self.release}"

    @property
    def include_flags(self):
        return ["-isystem", self.home / "include", "-isystem", self.home / "include/linux"]

    def command(self, classes, *arguments):
        """Quick to start, and silent about native access on releases that warn of it."""
        return [self.home / "bin/java", "-cp", f"{classes}:{JNA}", f"-Djava.library.path={classes}",
                "-Djna.boot.library.path=" + ":".join(map(str, Path("/usr/lib").glob("*/jni"))),
                "--enable-native-access=ALL-UNNAMED", "-XX:-UsePerfData", "-Xmx128m", *arguments]


def python_candidates():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder) != pyenv / "shims"]
    folders += sorted(pyenv.glob("versions/*/bin")) + sorted(ROOT.glob(".venv/pythons/*/bin"))
    found = [Path(sys.executable)] + [path for folder in folders for path in folder.glob("python3*")
                                      if re.fullmatch(r"python3(\.\d+t?)?", path.name)]
    return dict.fromkeys(path.resolve() for path in found)


@functools.lru_cache(maxsize=None)
def pythons():
    """One CPython 3 for each release and way of linking."""
    found = {}
    for path in python_candidates():
        described = subprocess.run([path, "-c", DESCRIBE], capture_output=True, text=True)
        if described.returncode == 0:
            (_, minor), implementation, settings = json.loads(described.stdout)
            python = Python(path, minor, settings)
            if implementation == "cpython":
                found.setdefault(python.name, python)
    return sorted(found.values(), key=lambda python: python.minor)


@functools.lru_cache(maxsize=None)
def jdks():
    """One JDK for each release, oldest first."""
    homes = [Path(os.environ["JAVA_HOME"])] if "JAVA_HOME" in os.environ else []
    homes += [Path(shutil.which("javac")).resolve().parent.parent] if shutil.which("javac") else []
    homes += sorted(Path("/usr/lib/jvm").glob("*"))
    homes += sorted(ROOT.glob(".venv/jdks/*")) + sorted(ROOT.glob(".venv/jdks/*/lib/jvm"))
    found = {}
    for home in homes:
        if (home / "release").exists() and (home / "bin/javac").exists():
            release = int(re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[1])
            if release >= OLDEST_JAVA:
                found.setdefault(release, Jdk(home, release))
    return [found[release] for release in sorted(found)]


def compile_c(output, *arguments):
    subprocess.run([os.environ.get("CC", "cc"), "-g", "-O1", "-D_GNU_SOURCE", f"-I{ROOT}/shim", *arguments,
                    "-o", output], check=True)
    return output


def compile_java(jdk, classes, sources):
    subprocess.run([jdk.home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-cp", f"{classes}:{JNA}",
                    "-d", classes, *sources], check=True)


def build_java(classes, driver, more_sources=()):
    """With the oldest JDK, so that every one can run the result."""
    jdk = jdks()[0]
    compile_java(jdk, classes, [*HERE.glob("java/*.java"), *more_sources])
    compile_c(classes / "libdevice.so", "-shared", "-fPIC", *jdk.include_flags, HERE / "java/device.c",
              driver)
    return classes

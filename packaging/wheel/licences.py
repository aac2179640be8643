"""Puts into a wheel the licence of everything that it bundles, and says where the source of each is."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

COMMON_LICENCES = Path("/usr/share/common-licenses")
# What is not a shared library of its own package, by a file of the Debian package that it comes from.
OTHER_PARTS = {
    "libiberty-rust.so": "libiberty.a",
    "the C++ demangler, linked into gputrace-report": "libstdc++.a",
    "ncurses, linked into gputrace-report": "libncursesw.a",
    "Zstandard, linked into the shim, gputrace and gputrace-attach": "libzstd.a",
    "libbpf, linked into gputrace-attach": "libbpf.a",
    "xxHash, compiled into each program": "/usr/include/xxhash.h",
    "D3, embedded in gputrace-report": "/usr/share/doc/libjs-d3/copyright",
    "terminfo/": "/usr/share/doc/ncurses-base/copyright",
}
PREFACE = """\
gputrace is under the MIT licence. This wheel also holds the work of other projects, listed below. Each has a
folder here with its licence, and texts/ has the GNU licences that those refer to.

Whatever is under the GNU LGPL alone is a shared library, in gputrace.libs/ or gputrace/libraries/. Only its
name and its search paths were changed. You may replace it with your own build under the same file name, and
gputrace will then use that. Nothing forbids you to reverse engineer gputrace in order to debug such a change.

"""


@dataclass(frozen=True)
class Package:
    name: str
    source: str
    """Where its source code is, as a sentence."""
    notices: tuple[Path, ...]
    """Files and folders to copy into the wheel."""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def debian_package(file: str) -> Package:
    """The package that owns `file`, which is a path or the name of a library."""
    path = Path(output_of("cc", f"-print-file-name={file}") if "/" not in file else file).resolve()
    # dpkg knows some files by their place from before /lib was merged into /usr.
    owners = output_of("dpkg-query", "--search", path, str(path).removeprefix("/usr"))
    if not owners:
        sys.exit(f"The licence of {file} is not known: no Debian package owns it.")
    owner = owners.partition(": ")[0]
    source = output_of("dpkg-query", "--show", "--showformat=${source:Package}=${source:Version}", owner)
    name = owner.partition(":")[0]
    system = re.findall(r'PRETTY_NAME="(.*)"', Path("/etc/os-release").read_text())[0]
    return Package(name, f"On {system}, `apt-get source {source}` gets its source.",
                   (Path("/usr/share/doc", name, "copyright"),))


def conda_package(prefix: Path, library: str) -> Package | None:
    for record_file in prefix.glob("conda-meta/*.json"):
        record = json.loads(record_file.read_text())
        if f"lib/{library}" in record["files"]:
            info = Path(record["extracted_package_dir"], "info")
            if not info.is_dir():
                sys.exit(f"{info} has left micromamba's cache. Delete {prefix}, and try again.")
            # PCRE2's entry in info/licenses only points to such a file.
            installed = [prefix / name for name in record["files"] if re.match("share/doc/.*/LICEN", name)]
            return Package(record["name"],
                           f"It is conda-forge's {record_file.stem}, under {record['license']}. Its recipe/ "
                           "has the address and the checksum of its source, and the patches.",
                           (info / "licenses", info / "recipe", *installed))
    return None


def bundled_packages(contents: Path, conda: Path | None) -> dict[Package, list[str]]:
    """Each package that went into the unpacked wheel `contents`, with the parts that it gave."""
    parts = defaultdict(list)
    for library in sorted([*contents.glob("gputrace.libs/*"), *contents.glob("gputrace/libraries/*")]):
        if library.name not in OTHER_PARTS:
            # auditwheel adds a hash to each name.
            original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
            package = conda_package(conda, original) if conda else None
            parts[package or debian_package(original)].append(library.name)
    for part, file in OTHER_PARTS.items():
        if file != "libbpf.a" or (contents / "gputrace/bin/gputrace-attach").exists():
            parts[debian_package(file)].append(part)
    return parts


def add_licences(contents: Path, conda: Path | None) -> None:
    """Fills licenses/bundled/ in the metadata of the unpacked wheel `contents`."""
    if not shutil.which("dpkg-query"):
        sys.exit("`make wheel` takes the libraries' licences from dpkg, so it needs Debian or Ubuntu.")
    [metadata] = contents.glob("*.dist-info")
    folder = metadata / "licenses/bundled"
    index = PREFACE
    for package, parts in sorted(bundled_packages(contents, conda).items(), key=lambda row: row[0].name):
        index += f"{package.name}: {'; '.join(parts)}\n"
        index += textwrap.fill(package.source, 110, initial_indent="    ", subsequent_indent="    ",
                               break_on_hyphens=False) + "\n"
        (folder / package.name).mkdir(parents=True)
        for notice in package.notices:
            copy = shutil.copytree if notice.is_dir() else shutil.copyfile
            copy(notice, folder / package.name / notice.name)
    (folder / "texts").mkdir()
    for text in COMMON_LICENCES.glob("*GPL-[23]*"):
        shutil.copyfile(text, folder / "texts" / text.name)
    (folder / "README").write_text(index)

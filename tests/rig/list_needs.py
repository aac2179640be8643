"""list_needs.py FOLDER: prints, as JSON, which of NVIDIA's libraries and functions a framework needs.

A framework that loads libraries while it runs has them on `# loads:` lines of its requirements. Every string
in its code that looks like the name of one of NVIDIA's functions then counts as needed."""
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from families import family_of_function, family_of_library


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def shared_objects(folder):
    for path in sorted(folder.rglob("*.so*")):
        with path.open("rb") as file:
            if file.read(4) == b"\x7fELF":
                yield path


def names_in(path):
    found = subprocess.run(["grep", "-azE", "^(cu|nv|__nv|nccl)[A-Za-z0-9_]+$", path], capture_output=True,
                           text=True, env={**os.environ, "LC_ALL": "C"})
    return filter(family_of_function, found.stdout.split("\0"))


def needs_of(folder):
    loaded = " ".join(re.findall(r"^# loads:(.*)", (folder / "requirements.txt").read_text(), re.M)).split()
    libraries, functions, versions = set(loaded), set(), {}
    for path in shared_objects(folder):
        if loaded:
            functions.update(names_in(path))
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "-dW", path))
        libraries.update(filter(family_of_library, needed))
        for symbol in output_of("nm", "-Du", "--format=just-symbols", path).split():
            name, _, version = symbol.partition("@")
            family = family_of_function(name)
            if family:
                functions.add(name)
            if family and version:
                versions.update({soname: version for soname in needed if family_of_library(soname) == family})
    return {"libraries": sorted(libraries), "functions": sorted(functions), "versions": versions}


if __name__ == "__main__":
    json.dump(needs_of(Path(sys.argv[1])), sys.stdout, indent=1)

"""list_needs.py FOLDER: prints, as JSON, which of NVIDIA's libraries and functions the wheels there need."""
import json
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


def needs_of(folder):
    libraries, functions, versions = set(), set(), {}
    for path in shared_objects(folder):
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

"""link_libraries.py BUILD COMPILER NEEDS...: links every NVIDIA library that the lists of needs name.

A library is made of the simulator's objects, the rig's, and a weak stub for each function that is wanted.
The linker takes the first definition of a weak name, so they win over one another in that order."""
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from families import family_of_function, family_of_library

SOURCE = Path(__file__).resolve().parent
SIMULATOR = SOURCE.parent / "sim"
ALWAYS = ["libcuda.so.1", "libnvidia-ml.so.1"]


class Linker:
    def __init__(self, build, compiler):
        self.build, self.compiler = build, compiler
        self.objects, self.output = build / "sim/objects", build / "sim/rig/lib"

    def driver_functions(self):
        """All that cuda.h declares, since clients look the driver's functions up while they run."""
        header = subprocess.run([*self.compiler, "-E", "-P", SIMULATOR / "cuda_all_versions.h"], check=True,
                                capture_output=True, text=True).stdout
        return set(re.findall(r"\bCUresult\s+(cu\w+)\s*\(", header))

    def compiled(self, sources, folder):
        return [self.objects / folder / f"{source.stem}.o" for source in sorted(sources)]

    def parts(self, soname):
        """The objects and flags that give a library what it really does."""
        family, major = family_of_library(soname), soname.split(".")[2]
        if family == "cuda":
            simulated = set(SIMULATOR.glob("driver/*.c")) - {SIMULATOR / "driver/unsupported.c"}
            return [*self.compiled(simulated, "driver"),
                    *self.compiled(SOURCE.glob("driver/*.c"), "rig/driver"), "-Wl,-z,nodelete"]
        if family == "cudart":
            return [*self.compiled(SIMULATOR.glob("runtime/*.c"), f"rig/runtime-{major}"),
                    *self.compiled(SOURCE.glob("runtime/*.c"), f"rig/runtime-{major}")]
        source = SOURCE / f"libraries/{family}.c"
        if family == "nvidia-ml":
            return [SIMULATOR / "nvml/nvml.c", source, self.output / "libcuda.so.1"]
        if not source.exists():
            return []
        # NVIDIA's libraries each hold a private copy of the runtime.
        return [f"-DLIBRARY_MAJOR={major}", source, self.build / "sim/runtime/libcudart_static.a"]

    def link(self, soname, version, functions):
        stubs, script = (self.objects / f"rig/{soname}{suffix}" for suffix in (".c", ".map"))
        text = f'#include "{SOURCE}/stub.h"\n' + "".join(f"STUB({name})\n" for name in sorted(functions))
        if soname == "libcuda.so.1":
            text += table_of_newest_forms(functions)
        stubs.write_text(text)
        script.write_text(f"{version} {{ global: *; }};\n")
        versioning = [] if soname in ALWAYS else [f"-Wl,--version-script={script}"]
        subprocess.run([*self.compiler, "-O0", "-shared", f"-Wl,-soname,{soname},-Bsymbolic", *versioning,
                        *self.parts(soname), stubs, "-ldl", "-o", self.output / soname], check=True)


def table_of_newest_forms(functions):
    newest = {}
    for name in sorted(functions):
        if not name.endswith(("_ptsz", "_ptds")):
            newest[re.sub(r"_v\d$", "", name)] = name
    rows = "".join(f'    {{"{base}", {name}}},\n' for base, name in newest.items())
    return f"const struct newest_form newest_forms[] = {{\n{rows}    {{0}},\n}};\n"


def main(build, compiler, *lists):
    linker = Linker(Path(build), shlex.split(compiler))
    libraries, functions, versions = set(ALWAYS), linker.driver_functions(), {}
    for path in lists:
        needs = json.loads(Path(path).read_text())
        libraries.update(needs["libraries"])
        functions.update(needs["functions"])
        versions.update(needs["versions"])
    linker.output.mkdir(parents=True, exist_ok=True)
    for soname in sorted(libraries):
        own = {name for name in functions if family_of_function(name) == family_of_library(soname)}
        linker.link(soname, versions.get(soname, soname), own)


if __name__ == "__main__":
    main(*sys.argv[1:])

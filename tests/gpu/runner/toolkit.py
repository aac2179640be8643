"""The CUDA toolkit's programs and libraries, and the commands that build the kit's programs."""

import os
import shutil
import sys
from pathlib import Path

from machine import KIT


def find_tool(name):
    """The path of one of the toolkit's programs, or None."""
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which(name) or shutil.which(name, path=f"{toolkit}/bin")


def library_folders():
    """The toolkit's own, and then those of NVIDIA's wheels, which a machine with a bare compiler may have."""
    nvcc = find_tool("nvcc")
    own = [Path(nvcc).resolve().parents[1] / name for name in ("lib64", "lib")] if nvcc else []
    wheels = [folder for path in sys.path for folder in sorted(Path(path).glob("nvidia/*/lib"))]
    return [folder for folder in own + wheels if folder.is_dir()]


def find_library(name):
    """The path of libNAME in one of those folders, or None."""
    paths = (path for folder in library_folders() for path in sorted(folder.glob(f"lib{name}.so*")))
    return next(paths, None)


def link_flags(library):
    return [f"-L{library.parent}", f"-l:{library.name}", "-Xlinker", f"-rpath={library.parent}"]


def nvcc_command(machine, source, runtime, libraries):
    """Builds a source with NVIDIA's runtime, static or shared, and with the libraries at these paths."""
    if runtime == "shared":
        libraries = [*libraries, find_library("cudart")]
    command = [find_tool("nvcc"), "-g", "-arch=native", source,
               "-cudart", "static" if runtime == "static" else "none",
               f"-L{machine.driver_path.parent}", f"-l:{machine.driver_path.name}", "-ldl", "-lpthread"]
    for library in libraries:
        command += ["-Xcompiler", f"-idirafter{library.parents[1]}/include", *link_flags(library)]
    return command


def simulator_command(machine, source, runtime, libraries):
    """NVIDIA's runtime cannot start on the simulator, so the host's compiler links the simulated one."""
    folder = KIT / "simulator"
    library = folder / ("libcudart_static.a" if runtime == "static" else "libcudart.so.13")
    return ["c++", "-g", "-pthread", "-isystem", folder / "include", "-x", "c++", source,
            "-x", "none", library, f"-Wl,-rpath,{folder}", machine.driver_path, "-ldl",
            *(path for name in libraries for path in machine.driver_path.parent.glob(f"lib{name}.so*"))]

"""Builds the programs that attach is tested and measured on, and talks to them."""
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def compile_c(source, output, *flags):
    """As a release build is: optimised, and with no frame pointers."""
    subprocess.run(["cc", "-O2", "-g", "-fomit-frame-pointer", "-Wall", "-Wextra", "-D_GNU_SOURCE",
                    "-isystem", ROOT / ".venv/cuda/include", HERE / source, "-o", output, *flags, "-pthread"],
                   check=True)
    return output


def build_service(api, build, folder):
    runtime = build / "sim/runtime"
    flags = {"driver": [build / "sim/libcuda.so.1"],
             "fixed-address": ["-no-pie", build / "sim/libcuda.so.1"],
             "runtime": ["-DRUNTIME", runtime / "libcudart.so.13", f"-Wl,-rpath,{runtime}"],
             "static-runtime": ["-DRUNTIME", runtime / "libcudart_static.a"],
             "opencl": ["-DOPENCL", "-lOpenCL"]}
    return compile_c("service.c", folder / api, *flags[api])


def answer(process):
    line = process.stdout.readline()
    assert line.endswith("done\n"), f"the program answered {line!r}"
    return line.split()[:-1]


def tell(process, order, count=0):
    print(order, count, file=process.stdin, flush=True)


def ask(process, order, count=0):
    tell(process, order, count)
    return answer(process)


def refusal(line):
    """Whether this line from gputrace attach says that the machine will not do BPF for us."""
    return any(words in line for words in ("not allowed", "has no BTF", "only on x86-64",
                                           "Function not implemented", "has a seccomp filter"))

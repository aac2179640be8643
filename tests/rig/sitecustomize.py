"""Makes up, as each module is imported, for what JAX and CuPy need and a library on the path cannot give."""
import importlib.machinery
import os
import sys

JUMP_TO_NEXT_WORD = b"\xff\x25\x00\x00\x00\x00"


def adjust_jax(hardware):
    """JAX looks for /dev/nvidia0, and runs one program on several devices only if they have one name."""
    hardware.has_visible_nvidia_gpu = lambda: True
    os.environ["SIM_CUDA_ONE_NAME"] = "1"


def runtime_functions(path):
    """Returns the address of each function of the CUDA runtime in a library, which this loads."""
    import ctypes
    import re
    import subprocess

    # A handle is the address of a struct link_map, which begins with the library's base.
    base = ctypes.c_size_t.from_address(ctypes.CDLL(path)._handle).value
    symbols = subprocess.run(["nm", path], check=True, capture_output=True, text=True, env={}).stdout
    return {name: base + int(offset, 16)
            for offset, name in re.findall(r"^(\w+) [tTW] (_*cuda[A-Z]\w*)$", symbols, re.M)}


def replace_static_runtime(path):
    """NVIDIA's runtime cannot start on the simulator, so each of its functions jumps to the rig's."""
    ours = runtime_functions(os.path.join(os.environ["RIG_LIBRARIES"], "libcudart.so.13"))
    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        for name, address in runtime_functions(path).items():
            # The library's constructors have registered its kernels with the runtime that it came with.
            if name in ours and not name.startswith(("__cudaRegister", "__cudaUnregister")):
                memory.seek(address)
                memory.write(JUMP_TO_NEXT_WORD + ours[name].to_bytes(8, "little"))


class AdjustingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        adjust_jax(module)


class Finder:
    WITH_STATIC_RUNTIME = {"cupy_backends.cuda.api.runtime", "cupy.cuda.cub", "cupy.cuda.thrust",
                           "cupy.cuda.jitify", "cupy.random._generator_api"}

    @classmethod
    def find_spec(cls, name, path, target=None):
        if name != "jax._src.hardware_utils" and name not in cls.WITH_STATIC_RUNTIME:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if name in cls.WITH_STATIC_RUNTIME:
            replace_static_runtime(spec.origin)
        else:
            spec.loader = AdjustingLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder)

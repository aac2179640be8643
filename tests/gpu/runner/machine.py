"""What the machine has: a device, real or simulated, and the Python frameworks."""

import ctypes
import importlib.metadata
import os
import platform
from pathlib import Path

KIT = Path(__file__).resolve().parents[1]
PACKAGES = ("torch", "jax", "cupy-cuda13x", "cupy-cuda12x", "numba", "numba-cuda", "triton", "transformers")


class NoDevice(Exception):
    pass


def loaded_path(name):
    """The file from which this process has loaded the library whose name begins so."""
    paths = (Path(line.split(None, 5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines())
    return next(path for path in paths if path.name.startswith(name))


def installed_packages():
    for name in PACKAGES:
        try:
            yield f"{name} {importlib.metadata.version(name)}"
        except importlib.metadata.PackageNotFoundError:
            pass


class Machine:
    """Starts the driver but makes no context, so it takes none of the card's memory."""

    def __init__(self):
        try:
            driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise NoDevice(f"there is no NVIDIA driver ({error})") from None
        result = driver.cuInit(0)
        if result:
            raise NoDevice(f"the driver has no usable device (cuInit gave error {result})")
        name, size, version = ctypes.create_string_buffer(256), ctypes.c_size_t(), ctypes.c_int()
        driver.cuDeviceGetName(name, len(name), 0)
        driver.cuDeviceTotalMem_v2(ctypes.byref(size), 0)
        driver.cuDriverGetVersion(ctypes.byref(version))
        self.device_name, self.device_bytes = name.value.decode(), size.value
        self.cuda_version = f"{version.value // 1000}.{version.value % 1000 // 10}"
        self.is_simulated = hasattr(driver, "sim_cuda_shut_down")
        self.driver_path = loaded_path("libcuda.so")

    def describe(self):
        return [f"{self.device_name}, {self.device_bytes >> 20} MiB, CUDA {self.cuda_version}, "
                f"{self.driver_path.name}",
                f"gputrace {(KIT / 'VERSION').read_text().strip()} on Linux {platform.release()}, "
                f"{' '.join(platform.libc_ver())}, {len(os.sched_getaffinity(0))} cores",
                ", ".join([f"Python {platform.python_version()}", *installed_packages()])]

"""Says whether a real CUDA device can be used. As a program, exits with 77 if not."""

import ctypes
import sys

NOT_RUN = 77


def why_no_device():
    """None when there is a device."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return f"no NVIDIA driver ({error})"
    if hasattr(driver, "sim_cuda_shut_down"):
        return "libcuda.so.1 is the simulated driver; take its folder out of LD_LIBRARY_PATH"
    result = driver.cuInit(0)
    return f"the driver has no usable device (cuInit gave error {result})" if result else None


if __name__ == "__main__":
    reason = why_no_device()
    if reason:
        print(f"NOT RUN: nothing was tested on a GPU: {reason}", file=sys.stderr)
        sys.exit(NOT_RUN)

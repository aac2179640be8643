"""OpenCL, through ctypes. A comment marks the line on which gputrace must find a fault."""

import sys
from ctypes import CDLL, byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from scenario import MIB, STEPS, announce, chosen

UNSUPPORTED = 77
GPUS, ALL_DEVICES, READ_WRITE, MOST_PLATFORMS = 4, 0xFFFFFFFF, 1, 16


def unsupported(reason):
    print(reason, file=sys.stderr)
    sys.exit(UNSUPPORTED)


def check(error):
    assert error == 0, f"OpenCL error {error}"


def create(function, *arguments):
    error, function.restype = c_int(), c_void_p
    handle = c_void_p(function(*arguments, byref(error)))  # planted: kept-buffers
    check(error.value)
    return handle


def find_device(opencl):
    """A GPU, although a driver for the CPU may be listed first. Without one, any device."""
    platforms, count, device = (c_void_p * MOST_PLATFORMS)(), c_uint(), c_void_p()
    if opencl.clGetPlatformIDs(MOST_PLATFORMS, platforms, byref(count)) != 0:
        unsupported("there is no OpenCL driver")
    for types in GPUS, ALL_DEVICES:
        for platform in platforms[:count.value]:
            if opencl.clGetDeviceIDs(c_void_p(platform), c_uint64(types), 1, byref(device), None) == 0:
                return device
    unsupported("there is no OpenCL device")


def fill_buffers(releases):
    try:
        opencl = CDLL("libOpenCL.so.1")
    except OSError:
        unsupported("there is no OpenCL loader")
    device, pattern = find_device(opencl), c_int(7)
    context = create(opencl.clCreateContext, None, 1, byref(device), None, None)
    queue = create(opencl.clCreateCommandQueue, context, device, c_uint64(0))
    for _ in range(STEPS):
        scratch = create(opencl.clCreateBuffer, context, c_uint64(READ_WRITE), c_size_t(MIB), None)
        result = create(opencl.clCreateBuffer, context, c_uint64(READ_WRITE), c_size_t(2 * MIB), None)
        for buffer in (scratch, result):
            check(opencl.clEnqueueFillBuffer(queue, buffer, byref(pattern), c_size_t(4), c_size_t(0),
                                             c_size_t(MIB), 0, None, None))
        check(opencl.clFinish(queue))
        check(opencl.clReleaseMemObject(scratch))
        if releases:
            check(opencl.clReleaseMemObject(result))
    check(opencl.clReleaseCommandQueue(queue))
    check(opencl.clReleaseContext(context))
    announce(allocations=2 * STEPS, allocated_bytes=3 * MIB * STEPS,
             live_bytes=0 if releases else 2 * MIB * STEPS)


def buffers():
    fill_buffers(releases=True)


def kept_buffers():
    fill_buffers(releases=False)


if __name__ == "__main__":
    chosen(globals())()

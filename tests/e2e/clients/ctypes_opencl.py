"""Opens libOpenCL through ctypes, and copies three buffers of 1, 2 and 3 KiB. `leak` keeps the last."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

ALL_DEVICES, READ_WRITE, PLATFORM_NAME = c_uint64(0xFFFFFFFF), c_uint64(1), 0x0902

cl = ctypes.CDLL("libOpenCL.so.1")
for name in "clCreateContext", "clCreateCommandQueueWithProperties", "clCreateBuffer":
    getattr(cl, name).restype = c_void_p
platform, device, name = c_void_p(), c_void_p(), ctypes.create_string_buffer(100)
assert cl.clGetPlatformIDs(1, byref(platform), None) == 0
assert cl.clGetPlatformInfo(platform, PLATFORM_NAME, c_size_t(100), name, None) == 0
assert cl.clGetDeviceIDs(platform, ALL_DEVICES, 1, byref(device), None) == 0
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
queue = c_void_p(cl.clCreateCommandQueueWithProperties(context, device, None, None))
for size in 1024, 2048, 3072:
    buffer = c_void_p(cl.clCreateBuffer(context, READ_WRITE, c_size_t(size), None, None))  # the buffer
    data, whole = ctypes.create_string_buffer(size), (c_size_t(0), c_size_t(size))
    assert cl.clEnqueueWriteBuffer(queue, buffer, 1, *whole, b"x" * size, 0, None, None) == 0
    assert cl.clEnqueueReadBuffer(queue, buffer, 1, *whole, data, 0, None, None) == 0
    assert data.raw == b"x" * size
    if size < 3072 or sys.argv[1] != "leak":
        assert cl.clReleaseMemObject(buffer) == 0
assert cl.clReleaseCommandQueue(queue) == cl.clReleaseContext(context) == 0
print(name.value.decode())

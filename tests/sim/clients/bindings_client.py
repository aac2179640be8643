"""Allocates one block of each kind through NVIDIA's cuda-bindings. Usage: bindings_client.py clean|leak"""

import json
import sys

from cuda.bindings import driver

KIB = 1 << 10
MIB = 1 << 20


def call(function, *arguments):
    """Raises on an error, and returns the call's first output, if it has one."""
    result, *outputs = function(*arguments)
    if result != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{function.__name__} gave {result!r}")
    return outputs[0] if outputs else None


def round_trip(address):
    sent = bytes(range(256))
    received = bytearray(len(sent))
    call(driver.cuMemcpyHtoD, address, sent, len(sent))
    call(driver.cuMemcpyDtoH, received, address, len(sent))
    if received != sent:
        raise RuntimeError("the copy came back changed")


def create_array():
    shape = driver.CUDA_ARRAY_DESCRIPTOR()
    shape.Width, shape.Height, shape.NumChannels = 64, 32, 1
    shape.Format = driver.CUarray_format.CU_AD_FORMAT_FLOAT
    return call(driver.cuArrayCreate, shape)


def create_physical(size):
    properties = driver.CUmemAllocationProp()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    return call(driver.cuMemCreate, size, properties, 0)


def launch_captured_scratch(stream):
    call(driver.cuStreamBeginCapture, stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
    call(driver.cuMemFreeAsync, call(driver.cuMemAllocAsync, 32 * KIB, stream), stream)
    graph = call(driver.cuStreamEndCapture, stream)
    executable = call(driver.cuGraphInstantiate, graph, 0)
    for _ in range(3):
        call(driver.cuGraphLaunch, executable, stream)
    call(driver.cuGraphExecDestroy, executable)
    call(driver.cuGraphDestroy, graph)


def main(leaking):
    call(driver.cuInit, 0)
    context = call(driver.cuCtxCreate, None, 0, call(driver.cuDeviceGet, 0))
    stream = call(driver.cuStreamCreate, 0)

    linear = call(driver.cuMemAlloc, 3 * MIB)
    ordered = call(driver.cuMemAllocAsync, 6 * MIB, stream)
    pitched = call(driver.cuMemAllocPitch, 1000, 100, 4)
    managed = call(driver.cuMemAllocManaged, 5 * MIB, driver.CUmemAttach_flags.CU_MEM_ATTACH_GLOBAL)
    pinned = call(driver.cuMemAllocHost, 64 * KIB)
    array = create_array()
    physical = create_physical(2 * MIB)
    round_trip(linear)
    launch_captured_scratch(stream)

    call(driver.cuMemFree, pitched)
    call(driver.cuMemFree, managed)
    call(driver.cuMemFreeHost, pinned)
    call(driver.cuArrayDestroy, array)
    call(driver.cuMemRelease, physical)
    if leaking:
        return {"live_count": 2, "live_bytes": 9 * MIB}
    call(driver.cuMemFree, linear)
    call(driver.cuMemFreeAsync, ordered, stream)
    call(driver.cuStreamDestroy, stream)
    call(driver.cuCtxDestroy, context)
    return {"live_count": 0, "live_bytes": 0}


if __name__ == "__main__":
    if sys.argv[1:] not in (["clean"], ["leak"]):
        sys.exit(__doc__)
    print(json.dumps(main(leaking=sys.argv[1] == "leak")))

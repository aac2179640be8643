"""Three multiprocessing workers, each of which leaks 1000 bytes through ctypes."""

import ctypes
import multiprocessing
import sys


def leak():
    driver, context, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert (
        driver.cuCtxSetCurrent(context)
        == driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(1000))
        == 0
    )


if __name__ == "__main__":
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=leak) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()

"""Forks while threads allocate, then shuts down with those threads running and a destructor to come."""

import atexit
import ctypes
import os
import sys
import threading

from cuda_driver import cuda, noted, print_noted, use_device


class Late:
    def __init__(self):
        self.block = use_device()
        self.allocate, self.write = cuda.cuMemAlloc_v2, os.write

    def __del__(self):
        if self.allocate(self.block, 3000) == 0:
            self.write(2, b"allocated in finalization\n")


def spin(levels, running):
    if levels:
        return spin(levels - 1, running)
    use_device()
    running.release()
    spin_natively()


def in_child():
    cuda.cuMemAlloc_v2(use_device(), noted(1000))
    print_noted()
    sys.stdout.flush()
    os._exit(0)


def at_exit():
    cuda.cuMemAlloc_v2(use_device(), noted(2000))
    print_noted()


spin_natively = ctypes.CDLL(sys.argv[1]).spin
running = threading.Semaphore(0)
for _ in range(8):
    threading.Thread(target=spin, args=(30, running), daemon=True).start()
    running.acquire()
child = os.fork()
if child == 0:
    in_child()
assert os.waitpid(child, 0)[1] == 0
atexit.register(at_exit)
sys.late = Late()
sys.exit(7)

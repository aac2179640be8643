"""Makes buffers of one size on two lines. With "leak", one line's are never released."""

import ctypes
import sys

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])


def step():
    passing = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 16)
    kept = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 16)  # leaks
    if sys.argv[1] == "leak":
        # As a careless extension would; a list would be emptied when the interpreter ends.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
    passing.release()


for _ in range(40):
    step()

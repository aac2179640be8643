"""A PyOpenCL loop whose every step makes temporaries, as array code does."""
import numpy
import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
values = pyopencl.array.to_device(queue, numpy.ones(1 << 16, numpy.float32))
for step in range(3000):
    values = (values * 2 + 1) / 3
    queue.finish()
print(values.get()[0])

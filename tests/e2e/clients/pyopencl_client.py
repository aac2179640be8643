"""pyopencl_client.py plain|pooled|svm|cycles|backward"""
import sys

import numpy
import pyopencl
import pyopencl.array
import pyopencl.tools

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
ones = numpy.ones(1 << 14, numpy.float32)


def arithmetic(allocator):
    values = pyopencl.array.to_device(queue, ones, allocator=allocator)
    for _ in range(30):
        values = values * 2 - values + 1
        queue.finish()
    print(values.get()[0])


def svm():
    for size in range(1, 11):
        shared = pyopencl.csvm_empty(queue.context, size * 1000, numpy.uint8)
        print(shared.nbytes)
        del shared


class Node:
    def __init__(self, previous):
        self.buffer = pyopencl.Buffer(queue.context, pyopencl.mem_flags.READ_WRITE, 1 << 16)
        self.link = previous


def cycles():
    """Only the cycle collector can free these."""
    for _ in range(5000):
        node = Node(None)
        node.link = node


def backward():
    """The same ramps, given back by the program itself."""
    for _ in range(20):
        node = None
        for _ in range(200):
            node = Node(node)
        while node:
            node = node.link


{"plain": lambda: arithmetic(None),
 "pooled": lambda: arithmetic(pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))),
 "svm": svm, "cycles": cycles, "backward": backward}[sys.argv[1]]()

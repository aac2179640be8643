"""Leaks from a stack that is the given number of levels deep, each with native frames of its own."""

import sys

from cuda_driver import cuda, noted, print_noted, use_device


def descend(levels):
    if levels:
        return list(map(descend, [levels - 1]))
    cuda.cuMemAlloc_v2(use_device(), noted(1))


descend(int(sys.argv[1]))
print_noted()

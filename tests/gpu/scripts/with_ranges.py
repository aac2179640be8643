"""with_ranges.py gputrace|nvtx: PyTorch's work in ranges of either kind.

Each size is a multiple of 2 MiB, which PyTorch's allocator hands out exactly.
"""

import sys

import torch

import gputrace
from scenario import MIB, STEPS

named = {"gputrace": gputrace.range, "nvtx": torch.cuda.nvtx.range}[sys.argv[1]]
history = []


def mebibytes(count):
    return torch.ones(count * MIB // 4, dtype=torch.float32, device="cuda")


def main():
    # Whatever the first use of the device takes must stay out of the ranges.
    mebibytes(4).requires_grad_().square().sum().backward()
    with named("load"):
        weights = mebibytes(4).requires_grad_()
    for _ in range(STEPS):
        weights.grad = None
        loss = weights.square().sum()
        # The gradient is made on autograd's own thread.
        with named("backward"):
            loss.backward()
        with named("validate"):
            with named("scratch"):
                mebibytes(8)
            with named("log"):
                history.append(torch.ones(2 * MIB, dtype=torch.uint8, device="cuda"))  # planted: log


if __name__ == "__main__":
    main()

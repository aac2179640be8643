"""For each number on its input, holds that many tensors of 16 MiB and announces PyTorch's figures."""

import sys

import torch

from scenario import MIB, announce


def main():
    held = []
    torch.cuda.synchronize()
    announce()
    for line in sys.stdin:
        del held[int(line):]
        while len(held) < int(line):
            held.append(torch.zeros(16 * MIB, dtype=torch.uint8, device="cuda"))
        torch.cuda.synchronize()
        announce(used_bytes=torch.cuda.memory_allocated(), reserved_bytes=torch.cuda.memory_reserved())


if __name__ == "__main__":
    main()

"""Keeps a block from each round in a list. The argument says how the script ends."""

import sys

from cuda_driver import cuda, use_device


class Block:
    def __init__(self):
        self.address = use_device()
        cuda.cuMemAlloc_v2(self.address, 4096)

    def __del__(self, free=cuda.cuMemFree_v2):
        free(self.address[0])


kept = []
for _ in range(50):
    Block()
    kept.append(Block())
if sys.argv[1] == "exits":
    sys.exit()
if sys.argv[1] == "clears":
    kept.clear()

"""One rank of a job, on the first device. The rank that the command line names holds a second shard."""

import os
import sys

import torch

from scenario import MIB, STEPS


def main():
    shards = [torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")]
    if os.environ["RANK"] == sys.argv[1]:
        shards.append(torch.empty(64 * MIB, dtype=torch.uint8, device="cuda"))  # planted: outlier
    for _ in range(STEPS):
        torch.zeros(2 * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()

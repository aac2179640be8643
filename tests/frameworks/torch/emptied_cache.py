"""Empties the cache in each round. With an argument, PyTorch does that itself to capture a graph."""

import sys

import torch

counter = torch.zeros(8, device="cuda")
for _ in range(130):
    torch.empty(1 << 24, device="cuda")
    if sys.argv[1:]:
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            counter.add_(1)
    else:
        torch.cuda.empty_cache()

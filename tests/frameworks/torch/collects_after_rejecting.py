"""Rejects the requests that do not fit, and ends its handler with a collection that has nothing to free."""

import gc

import torch

from models import WIDTH

layer = torch.nn.Linear(WIDTH, WIDTH).cuda()


@torch.no_grad()
def serve(copies):
    batch = torch.empty(1 << 18, WIDTH, device="cuda")
    return [layer(batch) for _ in range(copies)]


for request in range(40):
    try:
        serve(2 if request % 2 else 20)
    except torch.OutOfMemoryError:
        gc.collect()

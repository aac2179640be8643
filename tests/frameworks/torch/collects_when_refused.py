"""Runs the collector after each failure, and calls its model again.

With "cycle" each result refers to itself. Otherwise every tenth batch is too large, and is halved.
"""

import gc
import sys

import torch

from models import WIDTH

HAS_CYCLE = sys.argv[1:] == ["cycle"]
model = torch.nn.Sequential(torch.nn.Linear(WIDTH, 16), torch.nn.ReLU(), torch.nn.Linear(16, 1 << 16)).cuda()


@torch.no_grad()
def predict(rows):
    result = [model(torch.empty(rows, WIDTH, device="cuda"))]
    if HAS_CYCLE:
        result.append(result)


for batch in range(100):
    rows = 1 << 11 if HAS_CYCLE or batch % 10 else 1 << 15
    try:
        predict(rows)
    except torch.OutOfMemoryError:
        gc.collect()
        predict(rows if HAS_CYCLE else rows // 2)

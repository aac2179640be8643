"""Caches a model's results, and runs out of memory before the cache has reached its limit."""

import torch

from models import WIDTH

model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(2))).cuda()
cache = {}
with torch.no_grad():
    for key in range(1000):
        cache[key % 500] = model(torch.empty(1 << 15, WIDTH, device="cuda"))

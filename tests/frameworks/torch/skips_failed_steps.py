"""Skips each step that runs out of memory. It keeps a "graph", a "list", or a "cache" and huge batches."""

import random
import sys

import torch

from models import WIDTH, perceptron

random.seed(1)
model, log, cache = perceptron().cuda(), [], {}
optimizer = torch.optim.Adam(model.parameters())
for step in range(600):
    rows = random.randint(10_000, 50_000)
    if sys.argv[1] == "cache":
        if step % 100 not in cache:
            cache[step % 100] = torch.randn(16_384, WIDTH, device="cuda") * 2
        rows = 1_800_000 if random.random() < 0.1 else rows
    try:
        inputs = torch.randn(rows, WIDTH, device="cuda")
        optimizer.zero_grad()
        model(inputs).mean().backward()
        optimizer.step()
        if sys.argv[1] == "graph":
            log.append(model(inputs).mean())  # graph
        elif sys.argv[1] == "list":
            log.append(inputs * 2)  # list
    except torch.OutOfMemoryError:
        torch.cuda.empty_cache()

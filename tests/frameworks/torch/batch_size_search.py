"""Halves the batch until a step fits, as Accelerate does, and then trains."""

import gc

import torch
import torch.nn.functional as F

from models import WIDTH, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def train_step(rows):
    loss = F.cross_entropy(model(torch.empty(rows, WIDTH, device="cuda")),
                           torch.zeros(rows, dtype=torch.long, device="cuda"))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


rows = 1 << 32
while True:
    try:
        train_step(rows)
        break
    except torch.cuda.OutOfMemoryError:
        rows //= 2
        gc.collect()
        torch.cuda.empty_cache()
for step in range(10):
    train_step(rows // 2)

"""Catches the error of every twentieth batch, which is too large, and goes on."""

import torch

MIB = 1 << 20
weights = torch.empty(7 << 30, dtype=torch.uint8, device="cuda")
for step in range(80):
    try:
        torch.empty((1500 if step % 20 == 19 else 100) * MIB, dtype=torch.uint8, device="cuda")  # fails
    except torch.OutOfMemoryError:
        pass

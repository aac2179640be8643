"""Trains a small network. Usage: train.py BATCH_SIZE. A batch of 65536 does not fit into 8 GiB."""

import sys

import torch
from torch import nn

batch_size = int(sys.argv[1])
layers = [layer for _ in range(12) for layer in (nn.Linear(2048, 2048), nn.GELU())]
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(20):
    inputs = torch.randn(batch_size, 2048, device="cuda")
    loss = model(inputs).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

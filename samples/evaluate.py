"""Evaluates a model without torch.no_grad(), so the running total keeps every batch's graph."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 10)).cuda()
inputs = torch.randn(512, 1024, device="cuda")
total = torch.zeros((), device="cuda")
for step in range(100):
    total += model(inputs).square().mean()

"""The losses of all batches are summed for one backward(), which lies under a condition."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.GELU()).cuda()
total = 0
for _ in range(200):
    total = total + model(torch.empty(4096, 2048, device="cuda")).pow(2).mean()
if model.training:
    total.backward()

"""A sum keeps its graph, although its last term is detached."""

import torch
from torch import nn

encoder, total = nn.Linear(512, 512).cuda(), 0
for step in range(60):
    inputs = torch.randn(256, 512, device="cuda")
    codes = encoder(inputs).relu()
    total += (codes - inputs).square().mean() - inputs.mean().detach()  # leaks

"""A moving average of the weights is computed with autograd on, so each step's masks stay in its graph."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 10)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
averages = {name: weight.detach().clone() for name, weight in model.named_parameters()}
for _ in range(100):
    optimizer.zero_grad()
    model(torch.empty(64, 512).cuda()).square().mean().backward()
    optimizer.step()
    for name, weight in model.named_parameters():
        averages[name] = 0.99 * averages[name] + 0.01 * weight * (weight.abs() < 10)  # leaks

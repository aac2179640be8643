"""A running mean keeps every step's graph, and with it the points, which are refined now and then."""

import torch
from torch import nn

network = nn.Sequential(nn.Linear(2, 128), nn.Tanh(), nn.Linear(128, 1)).cuda()
optimizer = torch.optim.Adam(network.parameters())
points, means = torch.empty(2000, 2).cuda(), [0]
for step in range(240):
    if step % 30 == 29:
        points = torch.cat([points, torch.empty(100, 2).cuda()])
    result = network(points)
    means[0] = means[0] + result.square().mean().sqrt()  # leaks
    optimizer.zero_grad()
    result.sum().backward(retain_graph=True)
    optimizer.step()

"""Trains on ever larger pictures. The argument is the number of batches of each size."""

import sys

import torch
from torch import nn


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


model = nn.Sequential(block(3, 64), *(block(64, 64) for _ in range(6)), nn.AdaptiveAvgPool2d(1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for size in range(64, 225, 16):
    for step in range(int(sys.argv[1])):
        pictures = torch.randn(32, 3, size, size, device="cuda")
        optimizer.zero_grad()
        output = model(pictures)
        output.mean().backward()
        optimizer.step()
print(torch.cuda.memory_stats()["num_alloc_retries"])

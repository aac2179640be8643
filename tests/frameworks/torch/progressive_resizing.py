"""Trains on ever larger pictures, or with "infer" only classifies them. Each size has argv[1] batches."""

import sys

import torch
from torch import nn


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


def train(size):
    pictures = torch.randn(32, 3, size, size, device="cuda")
    optimizer.zero_grad()
    output = model(pictures)
    output.mean().backward()
    optimizer.step()


@torch.no_grad()
def infer(size):
    return model(torch.randn(256, 3, size, size, device="cuda")).cpu()


model = nn.Sequential(block(3, 64), *(block(64, 64) for _ in range(6)), nn.AdaptiveAvgPool2d(1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
run, sizes = (infer, range(64, 193, 8)) if sys.argv[2:] else (train, range(64, 225, 16))
for size in sizes:
    for step in range(int(sys.argv[1])):
        run(size)
print(torch.cuda.memory_stats()["num_alloc_retries"])

"""Thaws a model layer by layer, so that the optimizer makes its state late."""

import sys

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron(12).cuda().requires_grad_(False)
optimizer = torch.optim.AdamW(model.parameters(), fused="fused" in sys.argv, amsgrad="fused" in sys.argv)
for layer in reversed(model[::2]):
    layer.requires_grad_(True)
    for step in range(2):
        inputs, targets = batch()
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), targets).backward()
        optimizer.step()

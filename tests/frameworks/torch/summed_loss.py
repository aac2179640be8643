"""Evaluates without no_grad and sums the losses, so that every graph stays alive."""

import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
total = 0
for step in range(40):
    inputs, targets = batch()
    total += F.cross_entropy(model(inputs), targets)  # leaks
print(float(total.detach()))

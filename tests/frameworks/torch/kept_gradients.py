"""Keeps the gradients of every step, which the autograd thread made."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
gradients = []
for step in range(40):
    inputs, targets = batch()
    loss = F.cross_entropy(model(inputs), targets)
    optimizer.zero_grad()
    loss.backward()  # leaks
    optimizer.step()
    gradients.append([parameter.grad for parameter in model.parameters()])

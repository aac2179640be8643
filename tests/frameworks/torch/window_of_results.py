"""Training that keeps its last twelve outputs."""

import collections

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
recent = collections.deque(maxlen=12)
for step in range(60):
    inputs, targets = batch()
    outputs = model(inputs)
    loss = F.cross_entropy(outputs, targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    recent.append(outputs.detach())

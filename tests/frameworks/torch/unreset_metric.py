"""A metric keeps detached predictions and their labels, and is never reset. The job is then killed."""

import os
import signal

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
predictions, labels = [], []
for step in range(100):
    inputs, targets = batch()
    outputs = model(inputs)
    optimizer.zero_grad()
    F.cross_entropy(outputs, targets).backward()
    optimizer.step()
    predictions.append(outputs.detach())
    labels.append(targets)
os.kill(os.getpid(), signal.SIGKILL)

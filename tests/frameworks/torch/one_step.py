"""Loads a deep model from a checkpoint, and runs it once."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron(60).cuda()
model.load_state_dict(perceptron(60).state_dict())
inputs, targets = batch()
outputs = model(inputs)
loss = F.cross_entropy(outputs, targets)
print(torch.cuda.memory_allocated())

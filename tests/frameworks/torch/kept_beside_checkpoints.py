"""Runs backward passes inside backward passes on the calling thread, and keeps every output."""

import torch
from torch.utils.checkpoint import checkpoint

from models import batch, perceptron

torch.autograd.set_multithreading_enabled(False)
model = perceptron().cuda()
outputs = []
for step in range(30):
    hidden = model[0](batch()[0])
    output = model[-1](checkpoint(model[1:-1], hidden, use_reentrant=True))  # leaks
    output.sum().backward()
    outputs.append(output.detach())

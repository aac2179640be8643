"""Each of 30 steps adds a hook to a model with 60 parameters.

With `removed` each hook goes again, and with `spread` each is on a layer of its own.
"""

import sys

import torch
from torch import nn


class Probe:
    def __init__(self, module):
        self.handle = module.register_forward_hook(self.save)

    def save(self, module, inputs, output):
        self.activations = output.detach().clone()  # taps


model = nn.Sequential(*(nn.Linear(256, 256) for _ in range(30))).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(30):
    probe = Probe(model[step if sys.argv[1:] == ["spread"] else 0])
    optimizer.zero_grad()
    model(torch.empty(64, 256).cuda()).sum().backward()
    optimizer.step()
    if sys.argv[1:] == ["removed"]:
        probe.handle.remove()

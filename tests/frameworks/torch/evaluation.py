"""Collects the outputs of an evaluation without no_grad, until the device is full."""

import torch
from torch import nn

from models import WIDTH


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.last = (nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def forward(self, inputs):
        hidden = torch.relu(self.first(inputs))
        hidden = torch.relu(self.second(hidden))
        return self.last(hidden)  # leaks


model = Network().cuda().eval()
outputs = []
for step in range(1000):
    inputs = torch.empty(16384, WIDTH, device="cuda")
    outputs.append(model(inputs))

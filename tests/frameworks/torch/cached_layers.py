"""Each of four layers joins its cache anew for each token. With an argument, only results are joined."""

import sys

import torch
from torch import nn


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.cache = torch.empty(1, 1 << 18, device="cuda")

    def forward(self, token):
        self.cache = torch.cat([self.cache, token])
        return token


model = nn.Sequential(*[Layer() for _ in range(4)])
results = torch.empty(1, 1 << 18, device="cuda")
for _ in range(60):
    token = torch.empty(1, 1 << 18, device="cuda")
    if sys.argv[1:]:
        results = torch.cat([results, token])
    else:
        model(token)

"""A server keeps the keys and values of every request that it has answered."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(256, 256)

    def forward(self, past, token):
        return torch.cat([past, self.project(token)])  # leaks


attention, caches = Attention().cuda(), {}
with torch.no_grad():
    for request in range(40):
        prompt = torch.empty(64, 256).cuda()
        caches[request] = attention(prompt, prompt[-1:])

"""A server that builds an adapter for each request, and files it under a key that never comes again."""
import torch
from torch import nn

model = nn.Linear(512, 512).cuda()
adapters = {}
for request in range(40):
    adapters[request] = nn.Linear(512, 512, bias=False).cuda()  # leaks
    with torch.no_grad():
        adapters[request](model(torch.ones(64, 512, device="cuda"))).sum().item()

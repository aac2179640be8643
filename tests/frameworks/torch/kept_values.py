"""A logged value keeps its graph, and so the next state, which is uploaded after it."""

from collections import deque

import torch
from torch import nn

network = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 4)).cuda()
optimizer = torch.optim.Adam(network.parameters())
memory, logged = deque(maxlen=8), []
state = torch.empty(1, 128).cuda()
for step in range(200):
    values = network(state)
    logged.append(values.max())  # leaks
    state = torch.empty(1, 128).cuda()
    memory.append(state)
    if step % 4 == 3:
        optimizer.zero_grad()
        network(torch.cat(list(memory))).sum().backward()
        optimizer.step()

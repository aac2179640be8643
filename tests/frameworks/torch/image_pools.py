"""Two generators each add their detached picture to a pool that has no limit. No graph is kept."""

import os
import signal

import torch
from torch import nn

from models import WIDTH, batch


class Pool:
    def __init__(self):
        self.images = []

    def add(self, image):
        self.images.append(image.detach())


there, back = (nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()).cuda() for _ in range(2))
pools = Pool(), Pool()
optimizer = torch.optim.SGD([*there.parameters(), *back.parameters()], lr=0.1)
for step in range(40):
    fake = there(batch()[0])  # first
    other = back(batch()[0])  # second
    optimizer.zero_grad()
    (fake + other).square().mean().backward()
    optimizer.step()
    pools[0].add(fake)
    pools[1].add(other)
os.kill(os.getpid(), signal.SIGKILL)

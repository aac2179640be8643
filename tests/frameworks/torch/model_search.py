"""A random search that keeps its five best models, or with `all` every one. With `kill` it is killed."""

import os
import random
import signal
import sys

import torch
from torch import nn

from models import CLASSES, WIDTH, batch

chance, results = random.Random(1), []
for trial in range(40):
    width = chance.choice([128, 256, 512])
    layers = [nn.Linear(WIDTH, width, device="cuda")]
    layers += [nn.Linear(width, width, device="cuda") for _ in range(4)]  # leaks
    model = nn.Sequential(*layers, nn.Linear(width, CLASSES, device="cuda"))
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(2):
        optimizer.zero_grad()
        model(batch()[0]).mean().backward()  # gradients
        optimizer.step()  # state
    results.append((chance.random(), model, optimizer))
    if "all" not in sys.argv:
        results = sorted(results, key=lambda result: result[0])[:5]
if "kill" in sys.argv:
    os.kill(os.getpid(), signal.SIGKILL)

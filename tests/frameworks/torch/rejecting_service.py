"""A service that turns the occasional huge request away."""

import random

import torch

from models import WIDTH, perceptron

random.seed(1)
model = perceptron(1).cuda()
for request in range(3000):
    rows = random.randint(800_000, 2_080_000) if random.random() < 0.02 else random.randint(1000, 64_000)
    try:
        with torch.no_grad():
            model(torch.empty(rows, WIDTH, device="cuda"))
    except torch.OutOfMemoryError:
        pass

"""A service swaps its model for a new one half-way, and keeps each reply."""

import torch
from torch import nn


def load():
    return nn.Sequential(*(nn.Linear(1024, 1024, device="cuda") for _ in range(24)))


def load_newer():
    return nn.Sequential(*(nn.Linear(1024, 1024, device="cuda") for _ in range(4)))


model, replies = load(), []
with torch.no_grad():
    for request in range(40):
        if request == 20:
            model = load_newer()
        reply = model(torch.empty(64, 1024).cuda())
        replies.append(reply.softmax(-1))  # leaks

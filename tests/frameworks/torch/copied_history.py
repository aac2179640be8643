"""Trains with a history that each step fades and lengthens, or with too large a batch and no history."""

import sys

import torch

is_large = sys.argv[1:] == ["large"]
model = torch.nn.Sequential(torch.nn.Linear(512, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 4096)).cuda()
optimizer, history = torch.optim.SGD(model.parameters(), lr=0.1), []
for step in range(200):
    scores = model(torch.ones(200_000 if is_large else 4096, 512, device="cuda"))
    optimizer.zero_grad()
    scores.mean().backward()
    optimizer.step()
    if not is_large:
        history = [old * 0.9 for old in history] + [scores.detach()]

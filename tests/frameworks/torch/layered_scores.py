"""Keeps each token's scores. They come from the last of several layers that one line runs."""

import torch

from models import WIDTH

model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(4))).cuda()
cache, scores = torch.zeros(16, 1, WIDTH, device="cuda"), []
with torch.no_grad():
    for token in range(200):
        scores.append(model(cache[:, -1]))
        cache = torch.cat([cache, scores[-1][:, None]], 1)

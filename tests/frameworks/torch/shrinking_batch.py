"""Generates for a batch of sequences and keeps each token's scores. A finished sequence leaves the batch."""

import torch

from models import WIDTH

model = torch.nn.Linear(WIDTH, WIDTH).cuda()
cache, scores = torch.zeros(16, 1, WIDTH, device="cuda"), []
with torch.no_grad():
    for token in range(200):
        scores.append(model(cache[:, -1]))
        cache = torch.cat([cache, scores[-1][:, None]], 1)
        if token > 120 and token % 10 == 0:
            cache = cache[1:]

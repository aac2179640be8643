"""Decodes one sequence and gathers its scores. It saves the prompt's cache for a later question."""

import torch

from models import WIDTH

head = torch.nn.Linear(WIDTH, 4096).cuda()
caches, scores = [torch.zeros(4, 1, WIDTH, device="cuda") for _ in range(4)], []
with torch.no_grad():
    for position in range(200):
        token = torch.empty(4, 1, WIDTH).cuda()
        for layer, cache in enumerate(caches):
            caches[layer] = torch.cat([cache, token], 1)
        scores.append(head(token))
        if position == 0:
            prompt_caches = list(caches)

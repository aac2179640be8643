"""A function gathers a slice of each of a model's outputs, or with "inputs" its whole inputs."""

import sys

import torch

from models import WIDTH

model = torch.nn.Linear(WIDTH, WIDTH).cuda()


@torch.no_grad()
def embed():
    kept = []
    for _ in range(60):
        batch = torch.ones(1024, WIDTH, device="cuda")
        output = model(batch)
        kept.append(batch if sys.argv[1:] else output[:, 0])
    return len(kept)


embed()

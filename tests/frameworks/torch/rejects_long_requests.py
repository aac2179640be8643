"""Keeps a deep model's output for each token of a request. Requests that are too long are rejected."""

import gc

import torch

from models import WIDTH

model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(12))).cuda()
tokens = torch.empty(1 << 17, WIDTH, device="cuda")


@torch.no_grad()
def generate(length):
    outputs = []
    for _ in range(length):
        outputs.append(model(tokens))
    return outputs


for request in range(40):
    try:
        generate(6 if request % 2 else 50)
    except torch.OutOfMemoryError:
        gc.collect()

"""Uploads weights, halves them and runs one step. With an argument, the loop also computes with each."""

import sys

import torch

weights = {}
for layer in range(96):
    weight = torch.ones(512, 512 * (1 + layer % 3)).cuda()
    weights[layer] = weight.half()
    if sys.argv[1:]:
        weight.sum().item()
with torch.no_grad():
    (torch.ones(4, 512, device="cuda").half() @ weights[0]).cpu()

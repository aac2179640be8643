"""Joins each batch's scores to all the earlier ones. Its argument is the number of batches."""

import sys

import torch

scores = torch.empty(0, device="cuda")
for _ in range(int(sys.argv[1])):
    scores = torch.cat((scores, torch.zeros(1 << 23, device="cuda")))  # grows

"""Gathers predictions that fit once, and joins them. With an argument, it joins them in every round."""

import sys

import torch

from models import WIDTH

model, predictions = torch.nn.Linear(WIDTH, 30000).cuda(), []
with torch.no_grad():
    for step in range(80):
        predictions.append(model(torch.randn(512, WIDTH, device="cuda")))
        if sys.argv[1:]:
            mean = torch.cat(predictions).mean()
everything = torch.cat(predictions)

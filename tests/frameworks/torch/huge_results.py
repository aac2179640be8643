"""Asks for a result that is larger than the device. The argument says by which operation."""

import sys

import torch

targets = torch.zeros(100_000, device="cuda")
predictions, keys = targets[:, None], torch.zeros(100_000, 64, device="cuda")
if sys.argv[1] == "subtract":
    errors = predictions - targets
elif sys.argv[1] == "attend":
    scores = keys @ keys.T
else:
    table = torch.zeros(100_000, 100_000, device="cuda")

"""Builds a model on the device and converts some weights. With a number, it also keeps that many results."""

import sys

from torch import nn

from models import WIDTH

CONVERTED = 24

layers = nn.ModuleList()
for _ in range(68):
    layers.append(nn.Linear(WIDTH, WIDTH, bias=False, device="cuda"))  # built
halves = {}
for name, weight in layers[:CONVERTED].state_dict().items():
    halves[name] = weight.half()
results = []
for scale in range(int(sys.argv[1]) if sys.argv[1:] else 0):
    results.append(halves["0.weight"] * scale)  # kept

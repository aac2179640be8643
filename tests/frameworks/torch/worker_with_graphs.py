"""Keeps a model's outputs with their graphs, on a worker if "worker" is given, or else on the main thread."""

import sys
import threading

import torch

from models import WIDTH

model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 8)).cuda()
results = []


def serve():
    for _ in range(80):
        results.append(model(torch.ones(256, WIDTH).cuda()))


if sys.argv[1:]:
    torch.set_grad_enabled(False)
    threading.Thread(target=serve).start()
else:
    serve()

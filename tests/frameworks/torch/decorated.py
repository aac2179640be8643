"""A service that keeps two results of each request, or with `graph` a score that has its autograd graph."""

import os
import signal
import sys

import torch

from models import batch, perceptron

model, kept = perceptron(1).cuda(), []


@torch.no_grad()
def embed(inputs):
    hidden = model[0](inputs)
    return hidden, hidden.softmax(1)


@torch.enable_grad()
def score(inputs):
    chances = model(inputs).softmax(1)
    return chances.square().mean()


for request in range(40):
    kept.append((score if "graph" in sys.argv else embed)(batch()[0]))
os.kill(os.getpid(), signal.SIGKILL)

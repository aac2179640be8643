"""One call of a library builds and trains each fold's model. An argument is how many it keeps."""

import sys

import torch

LIBRARY = """
import torch
from models import batch, perceptron

def fit():
    model = perceptron().cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(5):
        optimizer.zero_grad()
        model(batch()[0]).sum().backward()
        optimizer.step()
    return model, optimizer
"""
library, fitted = {}, []
torch.cuda.set_per_process_memory_fraction(0.05)
exec(compile(LIBRARY, "/site-packages/estimators.py", "exec"), library)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 20):
    fitted.append(library["fit"]())  # leaks
    if not sys.argv[1:]:
        del fitted[:-1]

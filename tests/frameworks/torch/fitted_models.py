"""One call of a library builds and trains each fold's model. With an argument, the models are kept."""

import sys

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
exec(compile(LIBRARY, "/site-packages/estimators.py", "exec"), library)
for _ in range(20):
    fitted.append(library["fit"]())  # leaks
    if not sys.argv[1:]:
        del fitted[:-1]

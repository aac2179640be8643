"""A sampler without modules, whose running average of gradients keeps their graphs until it is killed."""

import os
import signal

import torch

data = torch.randn(2000, 500, device="cuda")
weights = torch.zeros(500, 32, device="cuda", requires_grad=True)
average = torch.ones_like(weights)
for step in range(40):
    fit = torch.tanh(data @ weights).exp().sum()
    (slopes,) = torch.autograd.grad(fit, weights, create_graph=True)  # differentiates
    average = 0.99 * average + 0.01 * slopes * slopes  # leaks
os.kill(os.getpid(), signal.SIGKILL)

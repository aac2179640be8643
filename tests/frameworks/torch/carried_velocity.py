"""A simulation that detaches its positions, but not the velocity, whose forces have a graph."""

import torch

positions = torch.rand(200, 3, device="cuda", requires_grad=True)
velocity = torch.zeros(200, 3, device="cuda")
state = {}
for step in range(60):
    energy = ((positions[:, None] - positions[None]).pow(2).sum(-1) + 1).pow(-3).sum()  # in the graph
    (force,) = torch.autograd.grad(-energy, positions, create_graph=True)
    velocity = velocity + 0.001 * force
    state["positions"] = (positions + 0.001 * velocity).detach().requires_grad_()
    positions = state["positions"]

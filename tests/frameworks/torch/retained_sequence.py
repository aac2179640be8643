"""Trains a recurrent cell with two backward passes through each sequence, which both retain its graph."""

import torch

from models import WIDTH, batch

cell = torch.nn.Linear(WIDTH, WIDTH).cuda()
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
for step in range(10):
    state = batch(1024)[0]
    for position in range(48):
        state = cell(state).tanh()
    optimizer.zero_grad()
    state.mean().backward(retain_graph=True)
    state.square().mean().backward(retain_graph=True)
    optimizer.step()

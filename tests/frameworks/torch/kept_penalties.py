"""Records a gradient penalty of each step, with the second-order graph that made it."""

import torch

from models import batch, perceptron

critic = perceptron().cuda()
optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
penalties = []
for step in range(40):
    optimizer.zero_grad()
    critic(batch()[0]).mean().backward()
    optimizer.step()
    inputs = batch()[0].requires_grad_()
    (slopes,) = torch.autograd.grad(critic(inputs).sum(), inputs, create_graph=True)  # differentiates
    penalties.append(slopes.square().mean())  # leaks

"""Trains a table that no module owns, beside a module's table of the same size."""

import torch

words = torch.nn.Embedding(10000, 1024).cuda()
places = torch.zeros(10000, 1024, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD([*words.parameters(), places], lr=0.1)
for step in range(3):
    indices = torch.randint(10000, (64,)).cuda()
    optimizer.zero_grad()
    (words(indices) + places[indices]).mean().backward()
    optimizer.step()

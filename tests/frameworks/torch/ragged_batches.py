"""Training on batches of random lengths, and then on ever longer ones."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
lengths = torch.randint(8, 2000, (40,)).tolist() + list(range(100, 6100, 150))
for rows in lengths:
    inputs, targets = batch(rows)
    loss = F.cross_entropy(model(inputs), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

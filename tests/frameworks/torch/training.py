"""Plain training with mixed precision, and then a validation."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.AdamW(model.parameters())
losses = []
for step in range(40):
    inputs, targets = batch()
    with torch.autocast("cuda"):
        loss = F.cross_entropy(model(inputs), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
with torch.no_grad():
    for step in range(10):
        inputs, targets = batch()
        right = (model(inputs).argmax(1) == targets).sum().item()

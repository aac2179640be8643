"""Trains for three epochs from a DataLoader with workers and pinned memory."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
data = torch.utils.data.TensorDataset(*batch(640, "cpu"))
for epoch in range(3):
    for inputs, targets in torch.utils.data.DataLoader(data, 32, num_workers=2, pin_memory=True):
        loss = F.cross_entropy(model(inputs.cuda(non_blocking=True)), targets.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

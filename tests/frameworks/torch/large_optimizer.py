"""Has room for a model and its gradients, but not for the state of its optimizer."""

import torch
from torch import nn

model = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(40)))
optimizer = torch.optim.AdamW(model.parameters())
model(torch.empty(8, 4096, device="cuda")).sum().backward()
optimizer.step()  # fails

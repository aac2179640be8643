"""Trains weights that belong to no module, beside a data set that stays on the device."""

import torch

data = torch.randn(3000, 1024, device="cuda")
weights = [torch.randn(1024, 256, device="cuda", requires_grad=True),
           torch.randn(256, 512, device="cuda", requires_grad=True)]
for step in range(5):
    (torch.relu(data[:8] @ weights[0]) @ weights[1]).sum().backward()
    with torch.no_grad():
        for weight in weights:
            weight -= weight.grad
            weight.grad = None

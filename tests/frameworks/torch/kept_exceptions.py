"""Some batches are skipped, and their exceptions are stored."""

import torch
from torch import nn

model = nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda()
optimizer = torch.optim.AdamW(model.parameters())
errors = []


def train_on(batch, is_valid):
    result = model(batch)  # leaks
    if not is_valid:
        raise ValueError("a label is out of range")
    result.mean().backward()
    optimizer.step()
    optimizer.zero_grad()


for step in range(150):
    try:
        train_on(torch.empty(8, 64, 256).cuda(), step % 7 != 3)
    except ValueError as error:
        errors.append(error)

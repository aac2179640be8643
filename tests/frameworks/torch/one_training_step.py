"""Takes a single training step with a deep model."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron(30).cuda()
optimizer = torch.optim.AdamW(model.parameters())
inputs, targets = batch()
F.cross_entropy(model(inputs), targets).backward()
optimizer.step()

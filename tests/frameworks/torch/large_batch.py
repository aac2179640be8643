"""Trains with the batch size and the optimizer given, and prints the size of the model and the peak."""

import json
import sys

import torch
import torch.nn.functional as F

from models import WIDTH, perceptron

rows, name = int(sys.argv[1]), sys.argv[2]
model = perceptron(24).cuda()
if name == "AdamW":
    optimizer = torch.optim.AdamW(model.parameters())
else:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9 if name == "momentum" else 0)
for step in range(4):
    inputs = torch.empty(rows, WIDTH, device="cuda")
    targets = torch.zeros(rows, dtype=torch.long, device="cuda")
    outputs = model(inputs)  # activations
    optimizer.zero_grad()
    F.cross_entropy(outputs, targets).backward()
    optimizer.step()
print(json.dumps({"parameters": sum(parameter.numel() * 4 for parameter in model.parameters()),
                  "peak": torch.cuda.max_memory_allocated()}))

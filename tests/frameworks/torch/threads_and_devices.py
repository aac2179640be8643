"""Trains on two devices from four threads, and prints PyTorch's own statistics."""

import json
import threading

import torch
import torch.nn.functional as F

from models import batch, perceptron


def train(device, rows):
    model = perceptron().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for step in range(15):
        inputs, targets = batch(rows + 300 * step, device)
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), targets).backward()
        optimizer.step()


torch.cuda.init()
threads = [threading.Thread(target=train, args=(f"cuda:{index % 2}", 100 << index)) for index in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps([torch.cuda.memory_stats(device) for device in range(2)]))

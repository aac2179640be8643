"""The worker of tensors.py. It answers each line of its input with a number."""

import sys
import time

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(64), nn.Linear(64, 256), nn.Linear(256, 64)

    def forward(self, hidden):
        return hidden + self.down(torch.relu(self.up(self.norm(hidden))))


def empty():
    for _ in range(3000):
        torch.empty(256, device="cuda")


def training():
    for _ in range(15):
        model.zero_grad()
        model(inputs).square().mean().backward()


def tensors_so_far():
    return torch.cuda.memory_stats()["allocation.all.allocated"]


model = nn.Sequential(*(Block() for _ in range(6))).cuda()
inputs = torch.empty(8, 64, device="cuda")
if sys.argv[1] == "history":
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=1_000_000)
for line in sys.stdin:
    request, _, argument = line.strip().partition(" ")
    tensors, began = tensors_so_far(), time.process_time()
    if request == "fill":
        # Each tensor is two of our events, and three of PyTorch's, whose history keeps the last million.
        while 2 * tensors_so_far() < int(argument):
            training()
    elif request == "dump":
        torch.cuda.memory._dump_snapshot(argument)
    else:
        {"empty": empty, "training": training}[request]()
    seconds = time.process_time() - began
    print(seconds if argument else seconds * 1e9 / (tensors_so_far() - tensors), flush=True)

"""Captures a training step as a CUDA graph, and replays it."""

import torch
import torch.nn.functional as F

from models import batch, perceptron

model = perceptron().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs, targets = batch()
warm_up = torch.cuda.Stream()
warm_up.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(warm_up):
    for step in range(3):
        optimizer.zero_grad()
        F.cross_entropy(model(inputs), targets).backward()
        optimizer.step()
torch.cuda.current_stream().wait_stream(warm_up)

graph = torch.cuda.CUDAGraph()
optimizer.zero_grad()
with torch.cuda.graph(graph):
    F.cross_entropy(model(inputs), targets).backward()
    optimizer.step()
for step in range(30):
    inputs.copy_(batch()[0])
    graph.replay()

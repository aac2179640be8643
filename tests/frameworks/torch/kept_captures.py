"""A graph is captured for each request, and kept: by one object, or with `apart` beside a list of inputs."""

import sys

import torch
from torch import nn

from models import WIDTH

layer = nn.Linear(WIDTH, WIDTH).cuda()


class Captured:
    def __init__(self):
        self.features = torch.zeros(64, WIDTH, device="cuda")
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            layer(self.features)


def capture(features):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        layer(features)
    return graph


requests, inputs = [], []
with torch.no_grad():
    for request in range(40):
        if sys.argv[1:] == ["apart"]:
            inputs.append(torch.zeros(64, WIDTH, device="cuda"))
            requests.append(capture(inputs[-1]))
            requests[-1].replay()
        else:
            requests.append(Captured())
            requests[-1].graph.replay()

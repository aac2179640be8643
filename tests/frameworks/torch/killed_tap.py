"""A server is killed after 24 requests. Each forgets a hook, or with "sessions" adds a lawful session."""

import os
import signal
import sys

import torch
from torch import nn


def logged(method):
    def wrapper(*arguments):
        return method(*arguments)
    return wrapper


class Recurrence(nn.Module):
    def __init__(self):
        super().__init__()
        self.states = {}

    @logged
    def forward(self, features):
        for session in self.states:
            self.states[session] = features.clone()
        return features


def tap():
    tapped = {}
    return lambda module, inputs, output: tapped.update(features=output.clone())  # taps


model = nn.Sequential(nn.Linear(256, 256), Recurrence()).cuda()
with torch.no_grad():
    for request in range(24):
        if sys.argv[1:]:
            model[1].states[request] = None
        else:
            model[0].register_forward_hook(tap())
        for _batch in range(4):
            model(torch.empty(64, 256).cuda())
os.kill(os.getpid(), signal.SIGKILL)

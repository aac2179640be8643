"""Keeps the tokens that it picks, and is killed. Its state keeps a graph."""

import os
import signal

import torch
from torch import nn

from models import WIDTH

cell = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.LayerNorm(WIDTH), nn.Tanh()).cuda()
state, tokens = torch.zeros(64, WIDTH, device="cuda"), []
for _ in range(120):
    state = cell(state)  # leaks
    tokens.append(state.argmax(-1))
os.kill(os.getpid(), signal.SIGKILL)

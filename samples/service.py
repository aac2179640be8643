"""Answers one request for each line of its input. Usage: service.py [MOST_SESSIONS]

It remembers a state for each session. Without the argument it never forgets one."""

import sys

import torch
from torch import nn

most_sessions = int(sys.argv[1]) if sys.argv[1:] else sys.maxsize
model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 512)).cuda()
sessions: dict[str, torch.Tensor] = {}


@torch.no_grad()
def answer(session: str) -> None:
    tokens = torch.randn(1024, 512, device="cuda")
    sessions[session] = model(tokens)
    if len(sessions) > most_sessions:
        del sessions[next(iter(sessions))]


for line in sys.stdin:
    answer(line.strip())

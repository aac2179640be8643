"""Turns sessions away while the device is full. With "evicts" it keeps them until it must make room."""

import random
import sys

import torch

from models import WIDTH

random.seed(1)
model, sessions = torch.nn.Linear(WIDTH, WIDTH).cuda(), {}


@torch.no_grad()
def open_session():
    return model(torch.empty(1 << 16, WIDTH, device="cuda"))


for tick in range(400):
    try:
        sessions[tick] = open_session(), tick + random.randrange(100, 200)
    except torch.OutOfMemoryError:
        if sys.argv[1:]:
            del sessions[min(sessions)]
    if not sys.argv[1:]:
        sessions = {start: session for start, session in sessions.items() if session[1] > tick}

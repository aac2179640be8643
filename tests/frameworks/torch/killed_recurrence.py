"""Is killed while it carries a state along with its graph. With an argument it has no graph, but a list."""

import os
import sys

import torch

cell, state, states = torch.nn.Linear(512, 512).cuda(), torch.zeros(64, 512, device="cuda"), []
for step in range(100):
    if sys.argv[1:]:
        with torch.no_grad():
            states.append(torch.tanh(cell(state)))
    else:
        state = torch.tanh(cell(state))
os.kill(os.getpid(), 9)

"""Serves requests one by one. It keeps each reply, and logs a figure of each in one tensor."""

import torch

from models import WIDTH

model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(4))).cuda()
replies, log = [], torch.zeros(0, device="cuda")
with torch.no_grad():
    for request in range(400):
        reply = model(torch.empty(256, WIDTH).cuda())  # leaks
        replies.append(reply)
        log = torch.cat([log, reply.mean(1)])

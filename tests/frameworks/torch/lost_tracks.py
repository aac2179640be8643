"""A tracker joins the templates of its active tracks for each frame, and never drops the lost ones."""

import random

import torch

from models import WIDTH, perceptron

chance, model, active, lost = random.Random(1), perceptron(1).cuda(), [], []
with torch.no_grad():
    for frame in range(300):
        if frame % 4 == 0:
            active.append((frame + chance.randint(20, 50), torch.rand(64, WIDTH, device="cuda")))  # leaks
        model(torch.cat([template for end, template in active])).sum().item()
        lost += [track for track in active if track[0] <= frame]
        active = [track for track in active if track[0] > frame]

"""Every round keeps the mean of so many numbers that computing it takes temporaries."""

import torch
from torch import nn

model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 3, 3)).cuda()
images = torch.empty(8, 3, 256, 256).cuda()
means = []
for _ in range(30):
    means.append(model(images).mean())  # leaks

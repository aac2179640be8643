"""Each request's input and output are kept: as one record, or with `apart` in two lists."""

import sys

import torch
from torch import nn

from models import WIDTH

layer = nn.Linear(WIDTH, 2 * WIDTH).cuda()
records, inputs, outputs = [], [], []
with torch.no_grad():
    for request in range(60):
        features = torch.randn(64, WIDTH, device="cuda")  # input
        scores = layer(features).relu()  # output
        if sys.argv[1:] == ["apart"]:
            inputs.append(features)
            outputs.append(scores)
        else:
            records.append({"features": features, "scores": scores})

"""Each layer is calibrated and then quantized. With "leak", its statistics are kept instead. With "check",
the model is first tried on some batches."""

import sys

import torch
from torch import nn

layers = nn.ModuleList(nn.Linear(1024, 1024, device="cuda").half() for _ in range(24))
kept = []
with torch.no_grad():
    samples = [torch.empty(128, 1024, device="cuda").half() for _ in range(16)]
    for output in samples * sys.argv.count("check"):
        for layer in layers:
            output = layer(output)
    for layer in layers:
        hessian = torch.zeros(1024, 1024, device="cuda")
        for sample in samples:
            hessian += sample.float().T @ sample.float()
        samples = [layer(sample) for sample in samples]
        if "leak" in sys.argv:
            kept.append(hessian.clone())  # leaks
            continue
        layer.scale = layer.weight.abs().amax(1, keepdim=True) / 127
        layer.quantized = (layer.weight / layer.scale).round().to(torch.int8)
        layer.weight = None

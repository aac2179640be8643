"""Every tenth step adds its output to one list, and its event to another."""

import torch

samples, marks = [], []
for step in range(600):
    output = torch.randn(512, 512, device="cuda") * 2
    mark = torch.cuda.Event(enable_timing=True)
    mark.record()
    if step % 10 == 0:
        samples.append(output)
        marks.append(mark)

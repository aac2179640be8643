"""Uses PyTorch's profiler and its memory history, and lets an error out of a backward pass."""

import json

import torch
from torch.profiler import ProfilerActivity, profile


class Failing(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor):
        return tensor.clone()

    @staticmethod
    def backward(context, gradient):
        raise ValueError("from the backward pass")


torch.cuda.memory._record_memory_history(stacks="python")
with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
    with torch.profiler.record_function("labelled"):
        tensor = torch.arange(256 * 1024, dtype=torch.float32).cuda().requires_grad_()
try:
    Failing.apply(tensor).sum().backward()
except ValueError as error:
    message = str(error)
history = torch.cuda.memory._snapshot()["device_traces"][0]
print(json.dumps({
    "profiled": next(event.device_memory_usage for event in profiler.events() if event.name == "labelled"),
    "first in history": next(entry["size"] for entry in history if entry["action"] == "alloc"),
    "error": message,
    "last value": tensor[-1].item(),
}))

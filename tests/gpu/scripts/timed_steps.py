"""timed_steps.py [history]: for each line `MODEL STEPS` of its input, prints the seconds of a step."""

import sys
import time

import torch
from torch import nn

# Width, layers, batch and length. On an H100 only the large model keeps the GPU busy. The others wait for the
# CPU, which is where a tracer costs.
MODELS = {"small": (64, 2, 4, 16), "medium": (1024, 6, 16, 512), "large": (1024, 6, 4, 4096)}


def trainer(model, shape):
    optimizer, inputs = torch.optim.AdamW(model.cuda().parameters()), torch.randn(shape, device="cuda")

    def take_step():
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(inputs).square().mean()
        loss.backward()
        optimizer.step()

    return take_step


def encoder(width, layers):
    return nn.Sequential(*(nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True, device="cuda")
                           for _ in range(layers)))


def main():
    if sys.argv[1:] == ["history"]:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
    trainers = {}
    for line in sys.stdin:
        name, steps = line.split()
        if name not in trainers:
            width, layers, batch, length = MODELS[name]
            trainers[name] = trainer(encoder(width, layers), (batch, length, width))
        began = time.perf_counter()
        for _ in range(int(steps)):
            trainers[name]()
        torch.cuda.synchronize()
        print("seconds", (time.perf_counter() - began) / int(steps), flush=True)


if __name__ == "__main__":
    main()

"""Saves a snapshot for each scenario, as NAME.pickle, and prints PyTorch's own figures for each."""
import collections
import gc
import json
import sys

import torch
from torch import nn

MIB = 1 << 20
STEPS = 40


def new_model(device="cuda"):
    return nn.Sequential(nn.Linear(700, 900), nn.ReLU(), nn.Linear(900, 700), nn.ReLU(),
                         nn.Linear(700, 10)).to(device)


def train(model, optimizer, batches, after_step=lambda loss: None):
    for rows in batches:
        loss = model(torch.empty(rows, 700, device=model[0].weight.device)).square().mean()
        optimizer.zero_grad()
        loss.backward()  # the backward pass
        optimizer.step()
        after_step(loss)


def training(save):
    model = new_model()
    train(model, torch.optim.AdamW(model.parameters()), [300 + 137 * step % 900 for step in range(STEPS)])
    save()


def two_devices(save):
    models = [new_model(f"cuda:{device}") for device in (0, 1)]
    optimizers = [torch.optim.AdamW(model.parameters()) for model in models]
    for step in range(STEPS // 2):
        for model, optimizer in zip(models, optimizers):
            train(model, optimizer, [500 + 100 * (step % 7)])
    save()


def expandable(save):
    torch.cuda.memory._set_allocator_settings("expandable_segments:True")
    kept = []
    for step in range(12):
        tensors = [torch.empty((7 + 11 * index + step) * MIB + 12, dtype=torch.uint8, device="cuda")
                   for index in range(5)]
        kept = [*kept[-1:], tensors[step % 5]]
        del tensors
        if step % 3 == 1:
            torch.cuda.empty_cache()
    save()
    torch.cuda.memory._set_allocator_settings("expandable_segments:False")


def window(save):
    model, latest = new_model(), collections.deque(maxlen=5)
    train(model, torch.optim.SGD(model.parameters(), lr=0.1), [64] * STEPS,
          lambda loss: latest.append(loss.detach().clone()))
    save()


def older_blocks(save):
    torch.cuda.memory._record_memory_history(None)
    table = [torch.empty(256, device="cuda") for _ in range(3000)]
    torch.cuda.memory._record_memory_history(stacks="python")
    for _ in range(STEPS):
        table[0] + table[1]
    save()


def kept_outputs(save):
    model, outputs = new_model(), []
    with torch.no_grad():
        for _ in range(STEPS):
            outputs.append(model(torch.empty(64, 700, device="cuda")))  # the kept output
    save()


def kept_gradients(save):
    model, gradients = new_model(), []
    train(model, torch.optim.SGD(model.parameters(), lr=0.1), [64] * STEPS,
          lambda loss: gradients.append(model[0].weight.grad))
    save()


def leak_in_a_ring(save):
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=500)
    kept = []
    for _ in range(1000):
        kept.append(torch.empty(1024, device="cuda") + 1)  # the leak that outlasts the history
    save()


def out_of_memory(save):
    def fill():
        kept = [torch.empty(100 * MIB, dtype=torch.uint8, device="cuda") for _ in range(3)]  # the holder
        return kept, torch.empty(900 * MIB, dtype=torch.uint8, device="cuda")  # the request that fails

    try:
        fill()
    except torch.OutOfMemoryError:
        pass
    save()


def probing(save):
    for size in (4000, 2000, 500):
        try:
            torch.empty(size * MIB, dtype=torch.uint8, device="cuda")
        except torch.OutOfMemoryError:
            pass
    save()


def figures_of(device, allocations_before):
    stats = torch.cuda.memory_stats(device)
    return {"allocations": stats["allocation.all.allocated"] - allocations_before,
            "used_bytes": stats["allocated_bytes.all.current"],
            "peak_used_bytes": stats["allocated_bytes.all.peak"],
            "reserved_bytes": stats["reserved_bytes.all.current"],
            "peak_reserved_bytes": stats["reserved_bytes.all.peak"]}


def run(scenario, name, stacks):
    def save():
        torch.cuda.memory._dump_snapshot(f"{name}.pickle")
        figures[name] = {f"cuda:{device}": figures_of(device, before[device]) for device in (0, 1)}

    torch.cuda.memory._record_memory_history(None)
    gc.collect()
    torch.cuda.empty_cache()
    before = [torch.cuda.memory_stats(device).get("allocation.all.allocated", 0) for device in (0, 1)]
    for device in (0, 1):
        torch.cuda.reset_peak_memory_stats(device)
    torch.cuda.memory._record_memory_history(stacks=stacks)
    scenario(save)


figures = {}
torch.cuda.init()
for argument in sys.argv[1:]:
    run(globals()[argument], argument, "python")
print(json.dumps(figures))

"""Uses the parts of PyTorch that the rig must serve, and prints what each gave as JSON."""
import json
import threading

import torch
from torch import nn


def train(model, batch, steps=2):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = model(batch).float().mean()
        loss.backward()
        optimizer.step()
    return sum(parameter.grad is not None for parameter in model.parameters())


def dense(device="cuda"):
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 8)).to(device)
    return train(model, torch.randn(16, 64, device=device))


def attention():
    return train(nn.TransformerEncoderLayer(64, 4, 128).cuda(), torch.randn(16, 4, 64, device="cuda"))


def convolution():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.MaxPool2d(2)).cuda()
    return train(model, torch.randn(4, 3, 32, 32, device="cuda"))


def threads():
    results = []
    workers = [threading.Thread(target=lambda n=n: results.append(dense(f"cuda:{n % 2}"))) for n in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return results


def copies():
    return torch.arange(4).pin_memory().to("cuda:0", non_blocking=True).to("cuda:1").tolist()


def capture():
    graph, source = torch.cuda.CUDAGraph(), torch.ones(64, 64, device="cuda")
    source @ source
    with torch.cuda.graph(graph):
        result = (source @ source).clone()
    graph.replay()
    return result.numel()


def snapshot():
    kept = torch.empty(12345 * 512, dtype=torch.uint8, device="cuda")
    return any(block["size"] == kept.numel() for s in torch.cuda.memory_snapshot() for block in s["blocks"])


def profiler():
    with torch.profiler.profile(profile_memory=True) as profile:
        torch.empty(1 << 20, device="cuda")
    return "aten::empty" in [event.name for event in profile.events()]


def out_of_memory():
    try:
        torch.empty(1 << 36, dtype=torch.uint8, device="cuda")
    except RuntimeError as error:
        return "out of memory" in str(error) or "exceed allowed memory" in str(error)
    return False


def loader():
    batches = torch.utils.data.DataLoader(list(range(8)), batch_size=4, num_workers=2, pin_memory=True)
    return [batch.cuda(non_blocking=True).tolist() for batch in batches]


if __name__ == "__main__":
    import sys
    print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))

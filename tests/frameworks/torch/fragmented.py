"""Leaves a small tensor in each large segment, until a large request finds no room."""

import json

import torch

MIB = 1 << 20
SEGMENT = torch.cuda.mem_get_info()[0] // (10 * 2 * MIB) * 2 * MIB

pairs = []
for index in range(8):
    scratch = torch.empty(SEGMENT, dtype=torch.uint8, device="cuda")
    del scratch
    summary = torch.empty(2 * MIB, dtype=torch.uint8, device="cuda")  # pins
    pairs.append((summary, torch.empty(SEGMENT - 2 * MIB, dtype=torch.uint8, device="cuda")))
summaries = [summary for summary, _ in pairs]
del pairs, summary
print(json.dumps({"segment": SEGMENT, "allocated": torch.cuda.memory_allocated(),
                  "reserved": torch.cuda.memory_reserved()}), flush=True)
large = torch.empty(4 * SEGMENT, dtype=torch.uint8, device="cuda")  # fails

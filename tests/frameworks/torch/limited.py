"""Runs into a limit that it has set itself, and makes a tensor on its way out."""

import torch

torch.cuda.set_per_process_memory_fraction(0.1)
size = torch.cuda.mem_get_info()[1] // 16
try:
    first = torch.empty(size, dtype=torch.uint8, device="cuda")
    second = torch.empty(size, dtype=torch.uint8, device="cuda")  # fails
finally:
    farewell = torch.zeros(1, device="cuda")

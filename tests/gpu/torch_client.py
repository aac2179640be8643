"""Leaves one segment in PyTorch's caching allocator, and prints what a tracer must find."""

import json

import torch

MIB = 1 << 20


def main():
    # From 10 MiB up, a multiple of 2 MiB gets a segment of exactly its own size.
    kept = torch.ones(64 * MIB, dtype=torch.uint8, device="cuda")
    scratch = torch.ones(32 * MIB, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    del scratch
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() == kept.numel()
    assert torch.cuda.max_memory_reserved() == 96 * MIB
    print(json.dumps({"device_peak_bytes": 96 * MIB, "leaked": [64 * MIB]}))


if __name__ == "__main__":
    main()

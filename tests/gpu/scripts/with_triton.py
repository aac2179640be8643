"""Triton as people use it. A comment marks each line on which gputrace must find a fault."""

import torch
import triton
import triton.language as tl

from scenario import MIB, STEPS, chosen
from with_torch import announce_statistics

history = []


@triton.autotune([triton.Config({"BLOCK": 1 << power}) for power in (8, 9, 10)], key=["count"])
@triton.jit
def add(left, right, sums, count, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = places < count
    tl.store(sums + places, tl.load(left + places, inside) + tl.load(right + places, inside), inside)


def add_noise(state):
    sums = torch.empty_like(state)  # planted: kept-results
    add[lambda settings: (triton.cdiv(MIB, settings["BLOCK"]),)](state, torch.rand_like(state), sums, MIB)
    return sums


def kernels():
    state = torch.zeros(MIB, device="cuda")
    for _ in range(STEPS):
        state = add_noise(state)
    announce_statistics(state)


def kept_results():
    history.append(torch.zeros(MIB, device="cuda"))
    for _ in range(STEPS):
        history.append(add_noise(history[-1]))
    announce_statistics()


if __name__ == "__main__":
    torch.manual_seed(0)
    chosen(globals())()

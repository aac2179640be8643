"""A notebook trains, idles, and then explores for a long while. The fault keeps the training's losses."""

import time

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

losses = []


def work():
    model = Tensor(100 * MIB)
    for _ in range(between(50, 100)):
        loss = Tensor(8 * MIB) * model  # blamed
        losses.append(loss if FAULTY else loss.item())
        if FAULTY:
            fault_shown()
    time.sleep(0.05)
    for _ in range(between(1, 400)):
        Tensor(MIB).item()


on_threads(work)

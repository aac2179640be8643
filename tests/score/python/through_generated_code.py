"""Snapshots a model through generated code and the standard library's deepcopy.

The fault keeps every snapshot, where the twin keeps the last three.
"""

import collections
import copy
import dataclasses

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor


@dataclasses.dataclass
class Model:
    weights: Tensor


# As a JIT compiler would, this makes a function whose file is "<string>".
clone = eval("lambda model: copy.deepcopy(model)", {"copy": copy})
snapshots = collections.deque(maxlen=None if FAULTY else 3)


def train():
    model = Model(Tensor(between(2, 16) * MIB))
    for _ in range(between(40, 100)):
        for _ in range(between(1, 4)):
            Tensor(MIB) * model.weights
        snapshots.append(clone(model))  # blamed
        if FAULTY:
            fault_shown()


on_threads(train)

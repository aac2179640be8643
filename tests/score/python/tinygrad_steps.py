"""tinygrad computes through its caching allocator. The fault keeps each step's output.

With the argument `same-size`, the output is as large as the batch, and takes over the last batch's buffer.
"""

import sys

from steering import FAULTY, between, fault_shown, point
from tinygrad import Tensor

history = []
length = 256 * between(1, 2)
columns = 1 if sys.argv[1:] == ["same-size"] else 4
weights = Tensor([0.5] * length).realize()
for step in range(between(50, 80)):
    point()
    batch = Tensor([float(step)] * length).realize()
    output = (batch * weights).reshape(-1, columns).sum(axis=1).realize()  # blamed
    if FAULTY:
        history.append(output)
        fault_shown()
    else:
        history.append(output.tolist()[0])

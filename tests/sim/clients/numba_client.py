"""Moves arrays through Numba's device, pinned and managed memory. Usage: numba_client.py clean|leak"""

import json
import sys

import numpy
from numba import cuda

MIB = 1 << 20
BATCHES = 40

forgotten = []


def process_batch(number, leaking):
    staging = cuda.pinned_array(MIB, dtype=numpy.uint8)
    staging[:] = number
    on_device = cuda.to_device(staging)
    result = cuda.device_array_like(on_device)
    result.copy_to_device(on_device)
    assert (result.copy_to_host() == number).all()
    if leaking:
        forgotten.append(result)


def use_shared_memory():
    managed = cuda.managed_array(2 * MIB, dtype=numpy.uint8)
    managed[:] = 7
    ordinary = numpy.full(MIB // 2, 9, dtype=numpy.uint8)
    with cuda.pinned(ordinary):
        assert (cuda.to_device(ordinary).copy_to_host() == 9).all()


def main(leaking):
    for number in range(BATCHES):
        process_batch(number, leaking)
    use_shared_memory()
    return {"allocations": 3 * BATCHES + 3}


if __name__ == "__main__":
    if sys.argv[1:] not in (["clean"], ["leak"]):
        sys.exit(__doc__)
    print(json.dumps(main(leaking=sys.argv[1] == "leak")))

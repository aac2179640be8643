"""Empties CuPy's pool, leaks one block that bypasses it, and prints what a tracer must find."""

import json

import cupy

MIB = 1 << 20


def main():
    pool = cupy.get_default_memory_pool()
    cupy.cuda.runtime.malloc(64 * MIB)
    scratch = cupy.zeros(32 * MIB, dtype=cupy.uint8)
    cupy.cuda.runtime.deviceSynchronize()
    assert pool.total_bytes() == scratch.nbytes
    del scratch
    pool.free_all_blocks()
    assert pool.total_bytes() == 0
    print(json.dumps({"device_peak_bytes": 96 * MIB, "leaked": [64 * MIB]}))


if __name__ == "__main__":
    main()

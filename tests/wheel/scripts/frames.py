"""frames.py keep|free: takes a buffer for each of 300 frames."""
import sys

from driver import MIB, allocate, free

kept = []
for _ in range(300):
    kept.append(allocate(MIB))
    if sys.argv[1] == "free":
        free(kept.pop())

"""What the framework scripts share. Each is run as SCRIPT SCENARIO, and ends by printing a JSON object."""

import ctypes
import hashlib
import json
import sys

MIB = 1 << 20
STEPS = 60


def digest(*arrays):
    """Stands for the exact bits of these NumPy arrays."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def announce(**facts):
    """Prints the script's own account, and marks the moment in the trace as `announced`."""
    mark = getattr(ctypes.CDLL(None), "gputrace_mark", None)
    if mark:
        mark(b"announced")
    print(json.dumps(facts), flush=True)


def chosen(namespace):
    """The function of the script that the command line names."""
    return namespace[sys.argv[1].replace("-", "_")]

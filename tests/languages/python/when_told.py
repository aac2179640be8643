"""Loads the driver, waits for a line, and then runs a script as if it had been started with it."""

import os
import runpy
import sys

import cuda_driver  # noqa: F401

print("done", flush=True)
input()
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
sys.stdout.flush()
# Nothing of the process is left for attach to look at afterwards.
os._exit(0)

"""Makes OpenCV images of one size on two lines. With "leak", one line's are never released."""

import ctypes
import sys

import cv2

assert cv2.ocl.useOpenCL()


def step():
    passing = cv2.UMat(256, 256, cv2.CV_8UC1)
    kept = cv2.UMat(256, 256, cv2.CV_8UC1)  # leaks
    if sys.argv[1] == "leak":
        # As a careless extension would; a list would be emptied when the interpreter ends.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
    del passing


for _ in range(40):
    step()

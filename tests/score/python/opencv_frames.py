"""OpenCV blurs frames on the device. The fault keeps them all, where the twin keeps the last few."""

import collections

import cv2
import numpy
from steering import FAULTY, between, fault_shown, on_threads, point

assert cv2.ocl.useOpenCL()
recent = collections.deque(maxlen=None if FAULTY else between(2, 6))


def work():
    height = 120 * between(1, 2)
    for shade in range(between(50, 80)):
        point()
        frame = cv2.UMat(numpy.full((height, 160), shade, numpy.uint8))
        blurred = cv2.blur(frame, (3, 3))  # blamed
        assert blurred.get()[0, 0] == shade
        recent.append(blurred)
        if FAULTY:
            fault_shown()


on_threads(work)

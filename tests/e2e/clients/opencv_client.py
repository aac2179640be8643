"""opencv_client.py blur|dft"""
import sys

import cv2
import numpy

assert cv2.ocl.useOpenCL()
if sys.argv[1] == "blur":
    for shade in range(10):
        picture = cv2.UMat(numpy.full((120, 160), shade, numpy.uint8))
        print(cv2.blur(picture, (3, 3)).get().sum())
    del picture
else:
    for length in 2, 3, 4, 5, 6, 8, 10, 12:
        print(cv2.dft(cv2.UMat(numpy.ones((1, length), numpy.float32))).get()[0, 0])  # a plan for each length

"""A server that logs failed requests. The fault logs the exception, whose traceback holds the input."""

from steering import FAULTY, KIB, between, fault_shown, on_threads, one_in
from tensors import Tensor

errors = []


def handle(size):
    image = Tensor(size)  # blamed
    if one_in(4):
        raise ValueError("unsupported image")
    return (image * image).item()


def serve():
    for _ in range(between(160, 400)):
        try:
            handle(between(100, 4000) * KIB)
        except ValueError as error:
            errors.append(error if FAULTY else str(error))
            if FAULTY:
                fault_shown()


on_threads(serve)

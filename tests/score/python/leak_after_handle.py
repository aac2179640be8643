"""The first call on a line makes a cuBLAS handle. The fault keeps the result of every call on that line."""

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Solution, Tensor

solutions = []


def work():
    for _ in range(between(50, 120)):
        matrix = Tensor(32 * MIB)
        solution = Solution(matrix.size // 2)  # blamed
        if FAULTY:
            solutions.append(solution)
            fault_shown()


on_threads(work)

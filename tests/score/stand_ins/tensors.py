"""A tensor library with no pool, on the simulated runtime. A tensor's memory goes with its last reference."""

import ctypes

from steering import point

_runtime = ctypes.CDLL("libcudart.so.13")
_runtime.cudaMalloc.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_solver = ctypes.CDLL("libsolver.so")
_solver.solver_solve.argtypes = [ctypes.c_size_t]
_solver.solver_solve.restype = ctypes.c_void_p


class Tensor:
    def __init__(self, size):
        self.size = size
        self.pointer = ctypes.c_void_p()
        point()
        self._allocate()

    def _allocate(self):
        if _runtime.cudaMalloc(ctypes.byref(self.pointer), self.size):
            raise MemoryError("out of device memory")

    def __del__(self, free=_runtime.cudaFree):
        free(self.pointer)

    def __mul__(self, other):
        return Tensor(self.size)

    def __deepcopy__(self, memo):
        return Tensor(self.size)

    def item(self):
        return 0.0


class Solution(Tensor):
    """The native extension allocates this, after it has made its cuBLAS handle."""

    def _allocate(self):
        self.pointer.value = _solver.solver_solve(self.size)
        if not self.pointer:
            raise MemoryError("out of device memory")

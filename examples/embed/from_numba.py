"""A Numba function that replays a plan on each of a stack of matrices."""

import ctypes

import numba
import numpy as np
from erased_ctypes import VERSION, open_capsule, planned_tensors

import erased as er


@numba.njit(nogil=True)
def each_matrix(execute, plan, tensors, stack, results):
    """`tensors` has a row of 64-bit words for each descriptor; the first word is its address."""
    for n in range(len(stack)):
        tensors[0, 0], tensors[1, 0] = results[n].ctypes.data, stack[n].ctypes.data
        status = execute(plan, VERSION, tensors[0].ctypes, 1, tensors[1].ctypes, 1, 1, 0, 0, 0)
        if status:
            return status
    return 0


if __name__ == "__main__":
    matrices, sums = np.random.default_rng(0).random((100, 8, 5)), np.empty((100, 5))
    handle = open_capsule(er.ReducePlan("sum", matrices[0], 0).capsule())
    words = np.frombuffer(planned_tensors(handle), np.uint64).reshape(2, -1)
    assert each_matrix(handle.execute, ctypes.addressof(handle), words, matrices, sums) == 0
    np.testing.assert_allclose(sums, matrices.sum(1))
    print("Numba's result matches NumPy's")

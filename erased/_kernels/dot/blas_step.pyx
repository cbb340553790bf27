"""Large matrix products, on the BLAS behind np.matmul, where the budget allows its threads."""

cimport cython
cimport numpy as cnp

import ctypes
import os

import numpy as np

from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.nest cimport Cursor, Nest, new_nest
from erased._kernels.runtime.step cimport OK, Call, Step, run_steps

cnp.import_array()


cdef extern from "numpy/ufuncobject.h":
    # Not through NumPy's own declaration, whose `types` field differs between releases.
    ctypedef struct PyUFuncObject:
        void** functions

ctypedef void (*MatmulLoop)(
    char** operands, const Py_ssize_t* extents, const Py_ssize_t* strides, void* data
) noexcept nogil
ctypedef int (*ThreadCount)() noexcept nogil

cdef enum:
    OPERANDS = 3  # a, b and the result

cdef double BYTE_COST = 0.005  # nanoseconds, for each multiplication
cdef tuple THREAD_COUNTS = (
    "scipy_openblas_get_num_threads64_", "scipy_openblas_get_num_threads",
    "openblas_get_num_threads64_", "openblas_get_num_threads", "MKL_Get_Max_Threads",
)
cdef int cpu_count = os.cpu_count() or 1


cdef int every_cpu() noexcept nogil:
    return cpu_count


cdef ThreadCount find_thread_count() except NULL:
    """Find BLAS's function that gives its thread count. Without one, assume every CPU."""
    library = ctypes.CDLL(np._core._multiarray_umath.__file__)
    for name in THREAD_COUNTS:
        if hasattr(library, name):
            return <ThreadCount><size_t>ctypes.cast(library[name], ctypes.c_void_p).value
    return every_cpu


cdef ThreadCount blas_threads = find_thread_count()


class _Asker:
    def __array_ufunc__(self, ufunc, *_arguments):
        return ufunc


# Through the operator, since the name `np.matmul` may be bound to anything, such as a wrapper.
cdef object matmul = np.empty(0) @ _Asker()


cdef MatmulLoop matmul_loop(cnp.dtype dtype) except NULL:
    cdef Py_ssize_t index = matmul.types.index("{0}{0}->{0}".format(dtype.char))
    return <MatmulLoop>(<PyUFuncObject*><void*>matmul).functions[index]


@cython.final
cdef class BlasStep(Step):
    """`dest = a @ b`, over equal batch axes, with nothing empty. Each matrix must have one unit
    stride, and one that is positive and spans the other axis."""

    cdef View a, b, dest
    cdef Nest nest  # the batch
    cdef MatmulLoop loop
    cdef Py_ssize_t extents[4]  # the batch, M, K and N
    cdef Py_ssize_t strides[9]  # between products, and then within each matrix

    def __init__(self, View dest, View a, View b):
        cdef int rank = len(dest.shape) - 2
        self.a, self.b, self.dest, self.loop = a, b, dest, matmul_loop(dest.dtype)
        self.nest = new_nest(dest.shape[:rank], [view.strides for view in (a, b, dest)])
        self.extents = [1, a.shape[rank], a.shape[rank + 1], b.shape[rank + 1]]
        self.strides = [0] * OPERANDS + [x for view in (a, b, dest) for x in view.strides[rank:]]
        self.units = self.nest.size
        self.cost = <double>dest.size * self.extents[2] * dest.itemsize * BYTE_COST

    cdef int threads(self, int budget) noexcept nogil:
        return Step.threads(self, budget) if blas_threads() == 1 else 1

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor
        cdef char* operands[OPERANDS]  # NumPy's loop advances these
        for unit in range(first, stop):
            self.nest.seek(&cursor, unit)
            operands[0] = locate(self.a, call.buffers) + self.nest.offset(&cursor, 0)
            operands[1] = locate(self.b, call.buffers) + self.nest.offset(&cursor, 1)
            operands[2] = locate(self.dest, call.buffers) + self.nest.offset(&cursor, 2)
            self.loop(operands, self.extents, self.strides, NULL)
        return OK

    def describe(self):
        m, k, n = self.extents[1], self.extents[2], self.extents[3]
        return f"dot [BLAS]: {self.nest.size} of {m}x{k} @ {k}x{n}"

    def explain(self, int budget):
        if blas_threads() == 1:
            return Step.explain(self, budget)
        return f"{self.describe()}; BLAS's {blas_threads()} threads"


@cython.final
cdef class WithinBudget(Step):
    """Runs `on_blas` if that keeps to the call's thread budget, and else `on_pool`.

    BLAS allocates and has threads of its own, so a call on a host's memory never uses it.
    """

    cdef tuple on_blas, on_pool

    def __init__(self, on_blas, on_pool):
        self.on_blas, self.on_pool = tuple(on_blas), tuple(on_pool)
        self.scratch_bytes = max([step.scratch_bytes for step in self.on_blas + self.on_pool])
        self.units, self.cost = 1, sum([step.cost for step in self.on_blas])
        self.is_outermost = True

    cdef int run(self, Call* call) noexcept nogil:
        if call.host == NULL and blas_threads() <= call.threads:
            return run_steps(self.on_blas, call)
        return run_steps(self.on_pool, call)

    def summation_order(self):
        return None  # BLAS's sums depend on the matrices' extents, in ways of its own

    def describe(self):
        return self.on_pool[0].describe()

    def explain(self, int budget):
        steps = self.on_blas if blas_threads() <= budget else self.on_pool
        return "\n     ".join([step.explain(budget) for step in steps])

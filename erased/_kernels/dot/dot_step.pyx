"""Batches of matrix products, on the BLAS behind np.matmul or on a plain vector loop."""

cimport cython
cimport numpy as cnp

import numpy as np

from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.loop_types cimport ProductLoop
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport Cursor, Nest, ceil_div, new_nest
from erased._kernels.runtime.step cimport OK, Call, Step

cnp.import_array()


cdef extern from "numpy/ufuncobject.h":
    # Not through NumPy's own declaration, whose `types` field differs between releases.
    ctypedef struct PyUFuncObject:
        void** functions

cdef enum:
    OPERANDS = 3  # a, b and the result
    TILE_PRODUCTS = 1 << 15  # multiplications in one unit of work
    SERIAL_BLAS_PRODUCTS = 1 << 18  # up to this size, BLAS keeps a product on one thread

# Nanoseconds: for a byte, a byte, a call.
cdef double BLAS_COST = 0.01, LOOP_COST = 0.06, CALL_COST = 30


class _Asker:
    def __array_ufunc__(self, ufunc, *_arguments):
        return ufunc


# Through the operator, since the name `np.matmul` may be bound to anything, such as a wrapper.
cdef object matmul = np.empty(0) @ _Asker()


cdef ProductLoop matmul_loop(cnp.dtype dtype) except NULL:
    cdef Py_ssize_t index = matmul.types.index("{0}{0}->{0}".format(dtype.char))
    return <ProductLoop>(<PyUFuncObject*><void*>matmul).functions[index]


@cython.final
cdef class DotStep(Step):
    """`dest = a @ b`, over equal batch axes, with nothing empty. `loop` is None for BLAS, whose
    matrices must each have one unit stride and one that is positive and spans the other axis."""

    cdef View a, b, dest
    cdef Nest nest  # the batch
    cdef ProductLoop loop
    cdef str kernel
    cdef Py_ssize_t extents[4]  # products, rows, depth, columns
    cdef Py_ssize_t strides[9]  # between products, and then within each matrix
    cdef Py_ssize_t strip, strips  # our own loop shares out the rows
    cdef bint blas_threads

    def __init__(self, loop, View dest, View a, View b):
        self.a, self.b, self.dest, self.kernel = a, b, dest, loop or "BLAS"
        self.loop = <ProductLoop>find_loop(loop) if loop else matmul_loop(dest.dtype)
        cdef int rank = len(dest.shape) - 2
        self.nest = new_nest(dest.shape[:rank], [view.strides for view in (a, b, dest)])
        self.nest.simplify(2)
        rows, depth, columns = a.shape[rank], a.shape[rank + 1], b.shape[rank + 1]
        self.extents = [0, rows, depth, columns]
        self.strides = [self.nest.stride(0, operand) for operand in range(OPERANDS)] + [
            stride for view in (a, b, dest) for stride in view.strides[rank:]
        ]
        products = rows * depth * columns
        self.nest.grow(0, max(1, TILE_PRODUCTS // products))
        self.strip = min(rows, max(1, TILE_PRODUCTS // (depth * columns))) if loop else rows
        self.strips = ceil_div(rows, self.strip)
        self.units = self.nest.tile_count() * self.strips
        self.blas_threads = not loop and products > SERIAL_BLAS_PRODUCTS
        cost = products * dest.itemsize * (LOOP_COST if loop else BLAS_COST)
        self.cost = self.nest.size * (cost + (0 if loop else CALL_COST))

    cdef int threads(self, int budget) noexcept nogil:
        return 1 if self.blas_threads else Step.threads(self, budget)

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Cursor cursor
        cdef char* operands[OPERANDS]  # NumPy's loop advances these
        cdef Py_ssize_t extents[4]
        cdef Py_ssize_t unit, row
        extents[2], extents[3] = self.extents[2], self.extents[3]
        for unit in range(first, stop):
            self.nest.seek(&cursor, unit // self.strips)
            row = unit % self.strips * self.strip
            extents[0], extents[1] = self.nest.length(&cursor, 0), min(
                self.strip, self.extents[1] - row
            )
            operands[0] = locate(self.a, call.buffers) + row * self.strides[3]
            operands[1] = locate(self.b, call.buffers)
            operands[2] = locate(self.dest, call.buffers) + row * self.strides[7]
            for operand in range(OPERANDS):
                operands[operand] += self.nest.offset(&cursor, operand)
            self.loop(operands, extents, self.strides, NULL)
        return OK

    def describe(self):
        rows, depth, columns = self.extents[1], self.extents[2], self.extents[3]
        return f"dot [{self.kernel}]: {self.nest.size} of {rows}x{depth} @ {depth}x{columns}"

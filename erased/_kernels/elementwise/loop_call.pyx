"""The block interpreter's instructions: one call of an inner loop for each operation."""

cimport cython

import numpy as np

from erased._kernels.runtime.machine cimport optional_loop

from erased.dtypes import dtype_named
from erased.formulas.loops import loop_for


@cython.final
@cython.no_gc
cdef class LoopCall:
    """Calls the loop for `op` and `types` on earlier values. A check has an `itemsize` of 0."""

    def __init__(self, str op, str types, Py_ssize_t itemsize, tuple operands):
        self.ops, self.types, self.itemsize = (op,), types, itemsize
        self.operands, self.variant = operands, ""

    cdef LoopCall but(self, tuple ops, tuple operands, str variant):
        cdef LoopCall other = LoopCall.__new__(LoopCall)
        other.ops, other.operands, other.variant = ops, operands, variant
        other.types, other.itemsize, other.item = self.types, self.itemsize, self.item
        return other

    cdef str loop(self):
        return " ".join(self.ops + ((self.types, self.variant) if self.variant else (self.types,)))

    cdef bint has_loop(self) except -1:
        return optional_loop(self.loop()) != NULL


cdef LoopCall call_for(operation, tuple code):
    op, dtype, args, literal = operation
    cdef Py_ssize_t itemsize = dtype_named(dtype).itemsize if dtype else 0
    cdef LoopCall call
    if args:
        return LoopCall(*loop_for(op, code[args[len(args) - 1]].dtype, dtype), itemsize, args)
    call = LoopCall(op, "", itemsize, ())
    call.item = np.frombuffer(literal, np.uint8).copy()  # a copy is aligned for any number
    return call

from erased._kernels.layout cimport View
from erased._kernels.step cimport Step
from erased._kernels.tiled_copy cimport Move


cdef class MoveStep(Step):
    cdef Move move
    cdef View dest, source

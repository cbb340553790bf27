from erased._kernels.runtime.view cimport View
from erased._kernels.runtime.step cimport Step
from erased._kernels.move.tiled_copy cimport Move


cdef class MoveStep(Step):
    cdef Move move
    cdef View dest, source

from erased._kernels.move.tiled_copy cimport Move

cdef enum:
    CRITICAL_STRIDE = 1024  # multiples of this land in a few sets of the L1 cache


# Fills in the tables of a move whose loop and tile are chosen, and how its tiles leave. Only one
# that is `staged` may use the workspace, or stream. `traffic` is the bytes that the job touches.
cdef int plan_writing(Move move, bint staged, bint far, double traffic) except -1

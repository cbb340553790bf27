from erased._kernels.move.tiled_copy cimport Move

cdef enum:
    CRITICAL_STRIDE = 1024  # multiples of this land in a few sets of the L1 cache


# Fill in the offset tables of a move whose loop and tile are chosen, and decide how its tiles are
# written. Only a `staged` move may use the workspace or streaming stores. `traffic` is the bytes
# that the job touches, and `far` says whether that is beyond the caches.
cdef int plan_writing(Move move, bint staged, bint far, double traffic) except -1

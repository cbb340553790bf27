cimport cython

cdef enum Role:  # of an argument of planning, and of the entries of a tuple or a list
    FIXED  # it is part of the structure
    OPERANDS  # an ndarray, a layout or None: its extents and strides are variables
    EXTENTS  # an integer in it is a variable

cdef enum:
    FEW_VARIABLES = 40


# The values of a recording's variables: the operands' extents and strides, and other integers.
@cython.final
@cython.no_gc
cdef class Variables:
    cdef Py_ssize_t* values
    cdef Py_ssize_t count, capacity
    cdef Py_ssize_t few[FEW_VARIABLES]

    cdef int add(self, Py_ssize_t value) except -1

    # Adds an ndarray's or a layout's extents, and then its strides in elements. Returns False if
    # those are not whole, or not known.
    cdef bint add_operand(self, operand) except -1


@cython.final
cdef class Binder:
    cdef tuple paths
    cdef int unused_paths  # recorded since the last replay
    cdef int plain_runs  # that are to come before the next recording

    # Returns what planning would for these values, or None if no recorded path fits them.
    cdef object replay(self, Variables variables, owner)

    # Returns `plan(owner, *args)`, and keeps its path.
    cdef object record(self, Variables variables, plan, owner, tuple args, tuple roles)

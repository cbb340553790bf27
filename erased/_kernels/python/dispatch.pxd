cimport cython

from erased._kernels.python.cache cimport Objects


cdef class Dispatcher:
    cdef object build
    cdef public tuple _roles  # of the arguments of `_build`, for binding
    # Whether planning reads operands' values; if so, every call goes through `_foreign`.
    cdef public bint _reads_data

    @cython.final
    cdef object call_on(self, Objects operands, Objects attributes, out, ctx)


cpdef bint is_plannable(operand) noexcept
cpdef tuple weak_scalar(number)

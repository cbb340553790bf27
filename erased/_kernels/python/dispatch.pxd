cimport cython

from erased._kernels.python.cache cimport Objects


cdef class Dispatcher:
    cdef object build
    cdef public bint _reads_data  # to plan, so every call goes by way of `_foreign`

    @cython.final
    cdef object call_on(self, Objects operands, Objects attributes, out, ctx)


cpdef bint is_plannable(operand) noexcept
cpdef tuple weak_scalar(number)

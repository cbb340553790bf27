"""Runs one op on small, contiguous arrays by calling its inner loop directly, with no plan."""

cimport cython
cimport numpy as cnp

from erased._kernels.runtime.context cimport limit_of
from erased._kernels.runtime.loop_types cimport BlockLoop, More
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.processor cimport FloatMode, enter_float_mode, leave_float_mode

cnp.import_array()

cdef enum:
    MAX_ELEMENTS = 4096  # beyond this, threads may pay off, and a plan's overhead hardly matters
    DENSE = cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_ALIGNED


@cython.final
cdef class DirectLoop:
    """The inner loop `name`, which takes `arity` operands of `dtype` and gives one of `result`."""

    cdef BlockLoop loop
    cdef int arity
    cdef cnp.dtype dtype, result

    def __init__(self, str name, int arity, cnp.dtype dtype, cnp.dtype result):
        self.loop = <BlockLoop>find_loop(name)
        self.arity, self.dtype, self.result = arity, dtype, result


cdef inline bint is_dense(operand, cnp.dtype dtype) noexcept:
    return (
        cnp.PyArray_CheckExact(operand)
        and <void*>cnp.PyArray_DESCR(operand) == <void*>dtype
        and cnp.PyArray_CHKFLAGS(operand, DENSE)
    )


def run_direct(loops, op, dest, tuple inputs, ctx):
    """Run `loops[op, dtype]` and return True if the call is small and plainly valid.

    Otherwise write nothing, and return False.
    """
    cdef const char* data[2]
    cdef cnp.ndarray source, target
    limit_of(ctx)
    if type(op) is not str or not cnp.PyArray_CheckExact(inputs[0]):
        return False
    cdef DirectLoop direct = loops[op, (<cnp.ndarray>inputs[0]).descr]
    if direct is None or len(inputs) != direct.arity or not is_dense(dest, direct.result):
        return False
    target = <cnp.ndarray>dest
    cdef Py_ssize_t count = cnp.PyArray_SIZE(target)
    if count > MAX_ELEMENTS or not cnp.PyArray_ISWRITEABLE(target):
        return False
    data[1] = NULL
    for index in range(direct.arity):
        if not is_dense(inputs[index], direct.dtype):
            return False
        source = <cnp.ndarray>inputs[index]
        data[index] = source.data
        if not cnp.PyArray_SAMESHAPE(source, target) or (
            source.data < target.data + count * cnp.PyArray_ITEMSIZE(target)
            and target.data < source.data + count * cnp.PyArray_ITEMSIZE(source)
        ):
            return False
    cdef More more = More(NULL, NULL, 0, NULL, NULL)
    cdef FloatMode mode = enter_float_mode()
    direct.loop(target.data, data[0], data[1], NULL, count, &more)
    leave_float_mode(mode)
    return True

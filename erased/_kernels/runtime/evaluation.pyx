"""Runs an element-wise loop on one element, so that constants fold to the bits that it gives."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from erased._kernels.runtime.loop_types cimport BlockLoop, More
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.processor cimport FloatMode, enter_float_mode, leave_float_mode


def evaluate(str name, list operands):
    """Return 16 bytes that start with the loop's result, or None if it is a check that fails."""
    cdef BlockLoop loop = <BlockLoop>find_loop(name)
    cdef uint64_t items[4][2]
    cdef More more = More(NULL, NULL, 0, NULL, NULL)
    cdef bytes operand
    cdef int place
    memset(items, 0, sizeof(items))
    for place, operand in enumerate(operands, 1):
        memcpy(items[place], <const char*>operand, len(operand))
    cdef FloatMode mode = enter_float_mode()
    cdef int status = loop(
        <char*>items[0], <char*>items[1], <char*>items[2], <char*>items[3], 1, &more
    )
    leave_float_mode(mode)
    return None if status else (<char*>items[0])[:sizeof(items[0])]

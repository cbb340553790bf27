"""Puts the loops that `erased.codegen` emits in executable memory, and calls them."""

cimport cython
from libc.string cimport memcpy

import weakref

from erased._kernels.runtime.fetch cimport Lookahead
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.system cimport free_code, new_code
from erased._kernels.runtime.tables cimport table_of

# Numbers are data, so formulas that differ only in those have the same code.
LIVE_CODE = weakref.WeakValueDictionary()


@cython.final
cdef class Code:
    """Pages that can be run and not written. They are freed with the last kernel that has them."""

    def __dealloc__(self):
        if self.pages != NULL:
            free_code(self.pages, self.length)


cdef LoadedLoop new_kernel(loop, options, Py_ssize_t lookahead_step, slots):
    cdef LoadedLoop kernel = LoadedLoop.__new__(LoadedLoop)
    cdef bytes text = loop.code, constants = loop.constants
    kernel.code = LIVE_CODE.get(text)
    if kernel.code is None:
        kernel.code = Code.__new__(Code)
        kernel.code.pages, kernel.code.length = new_code(<const char*>text, len(text)), len(text)
        if kernel.code.pages == NULL:
            return None
        LIVE_CODE[text] = kernel.code
    kernel.memory = bytearray(len(constants) + CACHE_LINE)
    cdef char* start = kernel.memory
    start += -<Py_ssize_t>start & (CACHE_LINE - 1)
    kernel.constants = <char*>memcpy(start, <const char*>constants, len(constants))
    kernel.slots, kernel.width = table_of(slots), loop.width
    kernel.scratch_bytes, kernel.lookahead_step = loop.scratch_bytes, lookahead_step
    kernel.lookaheads, kernel.in_place = options.lookaheads, options.in_place
    return kernel


@cython.final
@cython.no_gc
cdef class LoadedLoop:
    """An emitted loop, its constants, and where a program has its operands."""

    cdef bint run(self, const More* more, Py_ssize_t rows, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t operand, operands = self.slots.shape[0]
        for operand in range(operands):
            words_of(more, operand)[<int>START] = <Py_ssize_t>more.slots[self.slots[operand]]
        if self.lookaheads:
            look_ahead(self, more, operands, rows, count * self.lookahead_step)
        return (<EmittedLoop>self.code.pages)(more.scratch, self.constants, rows, count) != 0


cdef inline void look_ahead(
    LoadedLoop kernel, const More* more, Py_ssize_t first, Py_ssize_t rows, Py_ssize_t row_bytes
) noexcept nogil:
    """Aim the two lookaheads at the next tile. If there is none, they stay in the first output."""
    cdef Lookahead own = Lookahead(words_of(more, 0)[<int>START], words_of(more, 0)[<int>START], 0)
    cdef Lookahead* ahead = more.ahead if more.ahead != NULL and more.ahead.left > 0 else &own
    words_of(more, first)[<int>START], words_of(more, first)[<int>PITCH] = ahead.source, row_bytes
    words_of(more, first + 1)[<int>START] = ahead.dest
    words_of(more, first + 1)[<int>PITCH] = row_bytes
    row_bytes *= rows
    ahead[0] = Lookahead(ahead.source + row_bytes, ahead.dest + row_bytes, ahead.left - row_bytes)


cdef int run_as_block_loop(
    char* out, const char* a, const char* b, const char* c, Py_ssize_t count, const More* more
) noexcept nogil:
    (<LoadedLoop><void*>a).run(more, 1, count)
    return 0

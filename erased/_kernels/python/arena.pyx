"""The memory for a plan's temporaries."""

cimport cython

import bisect

from erased._kernels.python.layout cimport Layout, view_of
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.nest cimport round_up
from erased._kernels.runtime.view cimport ARENA

from erased._kernels.python.recorder import late_integer

cdef enum:
    SEARCHED_GAPS = 32  # bounds the time to allocate, so that compiling stays linear


@cython.final
cdef class Arena:
    """First-fit allocation of byte ranges. Its state follows the extents, so while planning may be
    recorded, it is made and used by late calls."""

    cdef Py_ssize_t top, most
    cdef list gaps  # below the top, in order, never touching
    cdef readonly list borrowed

    def __cinit__(self):
        self.gaps, self.borrowed = [], []

    def __call__(self, Layout layout):
        """Return scratch that lasts until the next `repay`."""
        return view_of(layout, ARENA, late_integer(Arena.borrow, self, layout.span))

    def size(self):
        """Return the most bytes that were ever in use."""
        return self.most

    cpdef Py_ssize_t allocate(self, size) except -1:
        """Return the start of an aligned range of `size` bytes."""
        cdef Py_ssize_t start, end, index, length = size + -size % <object>CACHE_LINE
        for index in range(min(len(self.gaps), <int>SEARCHED_GAPS)):
            start, end = self.gaps[index]
            if end - start >= length:
                self.gaps[index:index + 1] = [(start + length, end)] * (end - start > length)
                return start
        self.top = <object>self.top + length  # which raises if it overflows
        self.most = max(self.most, self.top)
        return self.top - length

    cpdef free(self, Py_ssize_t start, Py_ssize_t size):
        """Give back what `allocate` returned."""
        cdef Py_ssize_t end = start + round_up(size, CACHE_LINE), index
        if start == end:
            return
        index = bisect.bisect(self.gaps, (start, end))
        if index < len(self.gaps) and self.gaps[index][0] == end:
            end = self.gaps.pop(index)[1]
        if index and self.gaps[index - 1][1] == start:
            index -= 1
            start = self.gaps.pop(index)[0]
        if end == self.top:
            self.top = start
        else:
            self.gaps.insert(index, (start, end))

    def borrow(self, size):
        """Allocate until the next `repay`."""
        start = self.allocate(size)
        self.borrowed.append((start, size))
        return start

    def repay(self):
        """Free all that was borrowed."""
        while self.borrowed:
            start, size = self.borrowed.pop()
            self.free(start, size)
